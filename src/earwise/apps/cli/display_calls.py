"""How the results of a conversations model are printed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from earwise.apps.batch.jobs import Origin, Prediction
from earwise.apps.cli.printing import clock, figures, printable, table
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, Turn
from earwise.core.errors import SettingsError, choices
from earwise.core.labels import distinct

if TYPE_CHECKING:
    from earwise.conversations.evaluate import ActScores

ROWS = ("turns", "calls", "both")
KINDS_OF_TIME = ("talk", "hold", "silence")


class CsvTable:
    """A call's row comes before those of its turns. The columns of calls come last, after `row`."""

    def __init__(self, model: ConversationModel, rows: str | None, speakers: Sequence[str] | None) -> None:
        rows = rows or ("both" if model.reasons or model.checks else "turns")
        if rows not in ROWS:
            raise SettingsError(f"--rows {rows}: there is no such choice. {choices(rows, ROWS)}")
        self._has_calls, self._has_turns = rows != "turns", rows != "calls"
        of_turns = [
            "speaker",
            "start",
            "end",
            "acts",
            *(f"score:{act}" for act in model.acts),
            "channel",
            "text",
        ]
        of_calls = ["reason", *(f"check:{name}" for name in model.checks), "duration", "hold", "silence"]
        of_calls += [f"{kind}:{name}" for name in distinct(speakers or model.roles) for kind in KINDS_OF_TIME]
        by_rows = {"turns": of_turns, "calls": ["acts", *of_calls], "both": [*of_turns, "row", *of_calls]}
        self.header = ["conversation", "path", *by_rows[rows]]

    def rows(self, prediction: Prediction, call: Call) -> Iterator[list[object]]:
        name = prediction.conversation or printable(prediction.path)
        records = [_call_cells(prediction, call)] * self._has_calls
        if self._has_turns:
            records += map(_turn_cells, call.turns, prediction.origins, strict=True)
        for record in records:
            yield [name, *map(record.get, self.header[1:])]


def _call_cells(prediction: Prediction, call: Call) -> dict[str, object]:
    acts = dict.fromkeys(act for turn in call.turns for act in turn.acts)
    cells: dict[str, object] = {"row": "call", "path": printable(prediction.path), "acts": "|".join(acts)}
    cells |= {"reason": call.reason} | {f"check:{name}": passes for name, passes in call.checks.items()}
    if call.times:
        cells |= {"duration": call.times.duration, "hold": call.times.hold, "silence": call.times.silence}
        for speaker, times in call.times.speakers.items():
            cells |= {f"{kind}:{speaker}": getattr(times, kind) for kind in KINDS_OF_TIME}
    return cells


def _turn_cells(turn: Turn, origin: Origin) -> dict[str, object]:
    return {f"score:{act}": score for act, score in turn.scores.items()} | {
        "row": "turn",
        "path": printable(origin.path or ""),
        "speaker": turn.speaker,
        "start": turn.start,
        "end": turn.end,
        "acts": "|".join(turn.acts),
        "channel": origin.channel,
        "text": printable(turn.text or origin.text or ""),
    }


def show(name: str, call: Call) -> None:
    print(printable(name) + ("" if call.turns else ": no speech"))
    for line in _findings(call):
        print(printable(f"  {line}"))
    columns = {
        "Start": [clock(turn.start) for turn in call.turns],
        "End": [clock(turn.end) for turn in call.turns],
        "Speaker": [turn.speaker or "" for turn in call.turns],
        "Acts": list(map(_acts, call.turns)),
        "Text": [turn.text or "" for turn in call.turns],
    }
    if shown := {title: cells for title, cells in columns.items() if any(cells)}:
        table(list(shown), list(zip(*shown.values(), strict=True)))
    print(flush=True)


def _findings(call: Call) -> Iterator[str]:
    if call.reason:
        yield f"Reason: {call.reason}"
    for title, wanted in (("Passed", True), ("Failed", False)):
        if names := [name for name, passes in call.checks.items() if passes == wanted]:
            yield f"{title}: {', '.join(names)}"
    if call.times and call.turns:
        talk = ", ".join(f"{name} {clock(times.talk)}" for name, times in call.times.speakers.items())
        yield f"Talk: {talk}. Hold: {clock(call.times.hold)}. Silence: {clock(call.times.silence)}."


def summary(turn: Turn) -> str:
    return f"{turn.speaker or ''} {_acts(turn)}".strip() + (f"  {turn.text}" if turn.text else "")


def show_scores(scores: ActScores) -> None:
    figures("Act", scores.acts, scores.synthetic_voices)


def _acts(turn: Turn) -> str:
    return ", ".join(f"{act} ({turn.scores[act]:.2f})" for act in turn.acts) or "-"
