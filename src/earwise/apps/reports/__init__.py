"""Reports: one HTML file with no scripts and no outside assets, whose size is bounded whatever the batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from earwise.api.loading import Model
from earwise.apps.batch.jobs import Outcome
from earwise.apps.reports import calls, commands
from earwise.apps.reports.attachments import Recorder
from earwise.commands.evaluate import CommandScores
from earwise.commands.model import CommandModel
from earwise.conversations.evaluate import ActScores
from earwise.core import destinations
from earwise.core.errors import SettingsError
from earwise.core.progress import log

FAILURES_SHOWN = 100
SIGNATURE, SIGNATURE_WITHIN_BYTES = b"</h1>\n<p>The Earwise model ", 16_000  # from base.html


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
    if isinstance(scores, CommandScores):
        name, found = "command-scores.html", commands.analysis(scores)
        has_results = len(scores.clips) > len(scores.unreadable)
    else:
        name, found = "call-scores.html", calls.analysis(scores)
        has_results = any(call.turns for _, call in scores.predictions)
    if has_results or _may_write_empty(path):
        _write(name, path, model, with_audio, scores.unreadable, scores=scores, **found)


def of_predictions(
    outcomes: Iterable[Outcome], model: Model, path: Path, with_audio: bool
) -> Iterator[Outcome]:
    """Pass the outcomes on, and write the report after the last."""
    batch, failures = commands.Batch() if isinstance(model, CommandModel) else calls.Batch(model.acts), []
    has_results = False
    for outcome in outcomes:
        has_results |= outcome.result is not None
        batch.add(outcome) if outcome.result else failures.append(str(outcome.error))
        yield outcome
    name = "commands.html" if isinstance(model, CommandModel) else "calls.html"
    if has_results or _may_write_empty(path):
        _write(name, path, model, with_audio, failures, batch=batch)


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
