"""Reports: one HTML file with no scripts and no outside assets, whose size is bounded whatever the batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from earwise.api.loading import Model, job_of
from earwise.apps.batch.jobs import Prediction
from earwise.apps.reports import calls, commands
from earwise.apps.reports.attachments import Recorder
from earwise.commands.evaluate import CommandScores
from earwise.conversations.evaluate import ActScores
from earwise.core import destinations
from earwise.core.errors import SettingsError
from earwise.core.progress import log

FAILURES_SHOWN = 100
SIGNATURE, SIGNATURE_WITHIN_BYTES = b"</h1>\n<p>The Earwise model ", 16_000  # from base.html

_JOBS: dict[str, Any] = {"commands": commands, "conversations": calls}


def check_destination(path: Path, inputs: Iterable[str | Path]) -> None:
    """A report may replace an earlier report, and nothing else."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"--report {path}: the name must end in .html.")
    destinations.check_file(path, inputs)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(SIGNATURE_WITHIN_BYTES).replace(b"\r", b"")
        if start and SIGNATURE not in start:
            raise SettingsError(f"{path} exists and is no report, so it is left alone. Choose another name.")


def of_scores(scores: CommandScores | ActScores, model: Model, path: Path, with_audio: bool) -> None:
    job = _JOBS[job_of(model)]
    if job.has_results(scores) or _may_write_empty(path):
        figures = job.analysis(scores)
        _write(job.SCORES_TEMPLATE, path, model, with_audio, scores.unreadable, scores=scores, **figures)


def of_predictions(
    predictions: Iterable[Prediction], model: Model, path: Path, with_audio: bool
) -> Iterator[Prediction]:
    """Pass the predictions on, and write the report after the last."""
    job = _JOBS[job_of(model)]
    totals, failures = job.Totals.of(model), []
    has_results = False
    for prediction in predictions:
        has_results |= prediction.result is not None
        totals.add(prediction) if prediction.result else failures.append(str(prediction.error))
        yield prediction
    if has_results or _may_write_empty(path):
        _write(job.PREDICTIONS_TEMPLATE, path, model, with_audio, failures, totals=totals)


def _may_write_empty(path: Path) -> bool:
    """A mistyped input or an unmounted drive must not cost the user a good report."""
    if exists := path.exists():
        log.warning("No input could be read, so %s is left as it was.", path)
    return not exists


def _write(name: str, path: Path, model: Model, with_audio: bool, failures: list[str], **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"percent": _percent, "clock": _clock, "count": "{:,}".format}
    templates.globals["audio"] = Recorder() if with_audio else lambda *_: None
    page = templates.get_template(name).render(
        model=model.folder.path.resolve().name,
        threshold=model.thresholds.default,
        failures=failures[:FAILURES_SHOWN],
        failure_count=len(failures),
        **values,
    )
    destinations.replace_file(path.resolve(), page.encode("utf-8", "backslashreplace"))
    log.info("Wrote %s.", path)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return "{}:{:02}:{:02}".format(*divmod(minutes, 60), rest).removeprefix("0:")
