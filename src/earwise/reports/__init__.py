"""Reports: one HTML file with no scripts and no outside assets, whose size is bounded whatever the batch."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from earwise.archives.jobs import Outcome
from earwise.evaluation.acts import ActScores
from earwise.evaluation.commands import CommandScores
from earwise.progress import log
from earwise.reports import calls, commands
from earwise.reports.attachments import Recorder
from earwise.runtime.commands import CommandModel
from earwise.runtime.loading import Model

FAILURES_SHOWN = 100


def of_scores(scores: CommandScores | ActScores, model: Model, path: Path, with_audio: bool) -> None:
    if isinstance(scores, CommandScores):
        name, found = "command-scores.html", commands.analysis(scores)
    else:
        name, found = "call-scores.html", calls.analysis(scores)
    _write(name, path, model, with_audio, scores.unreadable, scores=scores, **found)


def of_predictions(
    outcomes: Iterable[Outcome], model: Model, path: Path, with_audio: bool
) -> Iterator[Outcome]:
    """Pass the outcomes on, and write the report after the last."""
    batch, failures = commands.Batch() if isinstance(model, CommandModel) else calls.Batch(model.acts), []
    for outcome in outcomes:
        batch.add(outcome) if outcome.result else failures.append(str(outcome.error))
        yield outcome
    name = "commands.html" if isinstance(model, CommandModel) else "calls.html"
    _write(name, path, model, with_audio, failures, batch=batch)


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
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
    log.info("Wrote %s.", path)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return "{}:{:02}:{:02}".format(*divmod(minutes, 60), rest).removeprefix("0:")
