"""Reports: one HTML file with no scripts and no outside assets, which says so wherever it cuts a list."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from earwise.api.loading import Model, job_of
from earwise.apps.batch.jobs import Job, Prediction
from earwise.apps.reports import call_scores, calls, command_scores, commands
from earwise.apps.reports.locations import Locations
from earwise.apps.reports.page import SIGNATURE, SIGNATURE_WITHIN_BYTES, Page
from earwise.commands.evaluate import CommandScores
from earwise.conversations.evaluate import ActScores
from earwise.core import destinations
from earwise.core.errors import SettingsError
from earwise.core.progress import log

_TOTALS: dict[str, Any] = {"commands": commands.Totals, "conversations": calls.Totals}
_SCORES: dict[str, Any] = {"commands": command_scores, "conversations": call_scores}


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


def of_scores(
    scores: CommandScores | ActScores,
    model: Model,
    path: Path,
    with_audio: bool = False,
    *,
    is_masked: bool = True,
    sources: Sequence[str | Path] = (),
    split: str | None = None,
) -> None:
    job, page = _SCORES[job_of(model)], Page(model, path, sources, with_audio, is_masked)
    if job.has_results(scores) or _may_write_empty(path):
        figures = job.analysis(scores, model, page.masker)
        page.write(job.TEMPLATE, scores.unreadable, scores=scores, split=split, **figures)


def of_predictions(
    predictions: Iterable[Prediction],
    model: Model,
    path: Path,
    with_audio: bool = False,
    *,
    is_masked: bool = True,
    sources: Sequence[str | Path] = (),
    resumed_jobs: Sequence[Job] = (),
) -> Iterator[Prediction]:
    """Pass the predictions on, and write the report after the last.

    `resumed_jobs` are the jobs of a run that has a journal, and so may give the results of earlier runs.
    """
    page = Page(model, path, sources, with_audio, is_masked)
    totals, failures, count = _TOTALS[job_of(model)](model, page.masker), [], 0
    for count, prediction in enumerate(predictions, start=1):
        if prediction.result:
            totals.add(prediction, count)
        else:
            failures.append(str(prediction.error))
        yield prediction
    if count > len(failures) or _may_write_empty(path):
        locations = Locations(resumed_jobs, count)
        page.write(totals.template, failures, earlier=locations.earlier_count, **totals.figures(locations))


def _may_write_empty(path: Path) -> bool:
    """A mistyped input or an unmounted drive must not cost the user a good report."""
    if exists := path.exists():
        log.warning("No input could be read, so %s is left as it was.", path)
    return not exists
