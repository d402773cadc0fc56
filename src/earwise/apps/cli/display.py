"""Results on standard output: as text for people, as JSON lines or as CSV."""

import csv
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from earwise.api.loading import Model, job_of
from earwise.apps.batch.jobs import Prediction
from earwise.apps.cli import display_calls, display_commands
from earwise.apps.cli.printing import as_json, clock, printable

if TYPE_CHECKING:
    from earwise.api.evaluation import Scores

_JOBS: dict[str, Any] = {"commands": display_commands, "conversations": display_calls}


def json_lines(predictions: Iterable[Prediction]) -> None:
    for prediction in predictions:
        named = {"conversation": prediction.conversation} if prediction.conversation else {}
        found: dict[str, Any] = (
            prediction.result.to_dict() if prediction.result else {"error": prediction.error}
        )
        has_several_files = len({*prediction.recordings, *(origin.path for origin in prediction.origins)}) > 1
        for turn, origin in zip(found.get("turns", []), prediction.origins, strict=False):
            turn |= {"path": origin.path} if has_several_files else {}
            turn |= {"text": origin.text} if origin.text else {}
        as_json({"path": None} | named | found | {"path": prediction.path})


def as_csv(
    model: Model, rows: str | None, speakers: list[str] | None
) -> Callable[[Iterable[Prediction]], None]:
    """Gives the function that prints this model's predictions."""
    layout = _JOBS[job_of(model)].CsvTable(model, rows, speakers)

    def write(predictions: Iterable[Prediction]) -> None:
        from earwise.data.sources import table

        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(table.as_text, layout.header))
        for prediction in predictions:
            if prediction.result:
                writer.writerows(
                    map(table.as_text, row) for row in layout.rows(prediction, prediction.result)
                )
            sys.stdout.flush()

    return write


def as_text(predictions: Iterable[Prediction], model: Model) -> None:
    for prediction in predictions:
        if prediction.result:
            _JOBS[job_of(model)].show(prediction.conversation or prediction.path, prediction.result)


def of_stream(model: Model) -> Callable[[Any], None]:
    """Gives the function that prints a result of this model's stream."""
    summary = _JOBS[job_of(model)].summary
    return lambda result: print(printable(f"{clock(result.start)}  {summary(result)}"), flush=True)


def scores(found: Scores, model: Model) -> None:
    print(found.headline())
    _JOBS[job_of(model)].show_scores(found)
