"""How the results of a conversations model are printed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from earwise.apps.batch.jobs import Prediction
from earwise.apps.cli.printing import clock, figures, printable, table
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import Call, Turn

if TYPE_CHECKING:
    from earwise.conversations.evaluate import ActScores


def csv_header(model: ConversationModel) -> list[str]:
    score_columns = [f"score:{act}" for act in model.acts]
    return ["conversation", "path", "speaker", "start", "end", "acts", *score_columns, "channel", "text"]


def csv_rows(prediction: Prediction, call: Call, _: ConversationModel) -> Iterator[list[object]]:
    name = prediction.conversation or printable(prediction.path)
    for turn, origin in zip(call.turns, prediction.origins, strict=True):
        place = name, printable(origin.path or ""), turn.speaker, turn.start, turn.end
        yield [
            *place,
            "|".join(turn.acts),
            *turn.scores.values(),
            origin.channel,
            printable(origin.text or ""),
        ]


def show(name: str, call: Call) -> None:
    print(printable(name) + ("" if call.turns else ": no speech"))
    rows = [[clock(turn.start), clock(turn.end), turn.speaker or "", _acts(turn)] for turn in call.turns]
    if rows:
        skipped = 2 * all(row[:2] == ["", ""] for row in rows)
        table(["Start", "End", "Speaker", "Acts"][skipped:], [row[skipped:] for row in rows])
    print(flush=True)


def summary(turn: Turn) -> str:
    return f"{turn.speaker or ''} {_acts(turn)}".strip()


def show_scores(scores: "ActScores") -> None:
    figures("Act", scores.acts, scores.synthetic_voices)


def _acts(turn: Turn) -> str:
    return ", ".join(f"{act} ({turn.scores[act]:.2f})" for act in turn.acts) or "-"
