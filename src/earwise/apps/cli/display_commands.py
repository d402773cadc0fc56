"""How the results of a commands model are printed."""

from typing import TYPE_CHECKING

from earwise.apps.batch.jobs import Prediction
from earwise.apps.cli.printing import figures, printable, table
from earwise.commands.model import CommandModel
from earwise.commands.results import Alternative, Command
from earwise.core.errors import SettingsError
from earwise.core.labels import NO_INTENT, Meaning, fold

if TYPE_CHECKING:
    from earwise.commands.evaluate import CommandScores

MISTAKES_SHOWN = 10


class CsvTable:
    def __init__(self, model: CommandModel, rows: str | None, _: object) -> None:
        if rows:
            raise SettingsError("--rows is for calls, and this is a model of commands.")
        self._slots = model.slots
        text_column = "heard:text" if "text" in map(fold, model.slots) else "text"
        self.header = ["path", "understood", "intent", "confidence", *model.slots, text_column]

    def rows(self, prediction: Prediction, result: Command) -> list[list[object]]:
        path, text = printable(prediction.path), printable(result.text or "")
        values = map(result.slots.get, self._slots)
        return [[path, result.understood, result.intent, result.confidence, *values, text]]


def show(name: str, result: Command) -> None:
    print(printable(f"{name}: {summary(result)}"), flush=True)


def summary(result: Command) -> str:
    def meaning(found: Command | Alternative) -> str:
        return f"{Meaning(found.intent or NO_INTENT, found.slots)} ({found.confidence:.2f})"

    heard = f'; heard: "{result.text}"' if result.text else ""
    if result.understood:
        return meaning(result) + heard
    closest = f"; closest: {meaning(result.alternatives[0])}" if result.confidence >= 0.01 else ""
    return f"not understood{closest}{heard}"


def show_scores(scores: CommandScores) -> None:
    figures("Slot", scores.slots, scores.synthetic_voices)
    figures("Intent", scores.intents, scores.synthetic_voices)
    if worst := sorted(scores.mistakes, key=lambda mistake: -mistake.confidence)[:MISTAKES_SHOWN]:
        print()
        rows = [
            [mistake.clip, mistake.expected, mistake.got, f"{mistake.confidence:.2f}"] for mistake in worst
        ]
        table([f"Mistakes ({len(worst)} of {len(scores.mistakes)})", "Expected", "Got", "Confidence"], rows)
