"""The figures of a report on what a calls model predicted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from earwise.apps.batch.jobs import Prediction
from earwise.apps.reports.listings import Listing, in_rotation, zipped_csv
from earwise.apps.reports.locations import Locations
from earwise.apps.reports.masking import Masker
from earwise.apps.reports.timelines import Timeline, timeline
from earwise.conversations.model import ConversationModel
from earwise.conversations.results import UNKNOWN_SPEAKER, Call, Times

TIMELINES_SHOWN, TURNS_SHOWN = 40, 4_000  # The second is for all timelines together.
ROWS_SHOWN, FAILING_SHOWN, SPEAKERS_SHOWN = 500, 100, 6


@dataclass(frozen=True, slots=True)
class CallRow:
    number: int  # of its result
    name: str
    reason: str | None
    checks: dict[str, bool]
    turns: int
    acts: Counter[str]
    talk: dict[str, float]  # seconds, by speaker
    times: Times | None

    @property
    def failed(self) -> list[str]:
        return [check for check, is_passed in self.checks.items() if not is_passed]


class Check(NamedTuple):
    name: str
    passed: int
    failing: Listing[CallRow]


class Totals:
    """Totals over calls, gathered as they come. Only the calls that may be drawn keep their turns."""

    template = "calls.html"

    def __init__(self, model: ConversationModel, masker: Masker) -> None:
        self._acts, self._has_reasons, self._masker = model.acts, bool(model.reasons), masker
        self._rows: list[CallRow] = []
        self._acts_by_speaker: dict[str, Counter[str]] = defaultdict(Counter)
        # The first calls to fail each check, and under None the first to fail none.
        self._candidates: dict[str | None, list[tuple[CallRow, Prediction]]] = defaultdict(list)

    def add(self, prediction: Prediction, number: int) -> None:
        call, acts, talk = cast(Call, prediction.result), Counter[str](), defaultdict[str, float](float)
        for turn in call.turns:
            speaker = turn.speaker or UNKNOWN_SPEAKER
            for act in turn.acts:
                acts[act] += 1
                self._acts_by_speaker[speaker][act] += 1
            if turn.end:
                talk[speaker] += turn.end - (turn.start or 0)
        if call.times:
            talk |= {speaker: times.talk for speaker, times in call.times.speakers.items()}
        name = self._masker.numbered_name(prediction.conversation or prediction.path, number)
        row = CallRow(number, name, call.reason, call.checks, len(call.turns), acts, talk, call.times)
        self._rows.append(row)
        groups: Sequence[str | None] = row.failed or (None,)
        for check in groups:
            if len(self._candidates[check]) < TIMELINES_SHOWN:
                self._candidates[check].append((row, prediction))

    def figures(self, locations: Locations) -> dict[str, Any]:
        rows, checks, times = self._rows, self._checks(), self._times_by_speaker()
        measured = [row.times for row in rows if row.times]
        speakers = sorted(self._acts_by_speaker, key=lambda speaker: -self._acts_by_speaker[speaker].total())
        shown_rows = sorted(rows, key=lambda row: -len(row.failed))[:ROWS_SHOWN]
        table = zipped_csv("calls.csv", self._table([check.name for check in checks], list(times)))
        return {
            "calls": len(rows),
            "turns": sum(row.turns for row in rows),
            "passing": sum(not row.failed for row in rows),
            "checks": checks,
            "has_reasons": self._has_reasons or any(row.reason for row in rows),
            "reasons": self._reasons(),
            "measured_calls": len(measured),
            "time": {
                kind: sum(getattr(t, kind) for t in measured) for kind in ("duration", "hold", "silence")
            },
            "speaker_times": Listing(list(times.items())[:SPEAKERS_SHOWN], len(times)),
            "speakers": Listing(speakers[:SPEAKERS_SHOWN], len(speakers)),
            "acts": self._act_totals(),
            "acts_by_speaker": self._acts_by_speaker,
            "rows": Listing(shown_rows, len(rows), table),
            "timelines": Listing(list(self._timelines(checks, locations)), len(rows)),
        }

    def _checks(self) -> list[Check]:
        """The one that most calls fail comes first."""
        checks = []
        for name in dict.fromkeys(name for row in self._rows for name in row.checks):
            failing = [row for row in self._rows if not row.checks.get(name, True)]
            passed = sum(row.checks.get(name, False) for row in self._rows)
            checks.append(Check(name, passed, Listing(failing[:FAILING_SHOWN], len(failing))))
        return sorted(checks, key=lambda check: -check.failing.total)

    def _reasons(self) -> list[tuple[str | None, int, int]]:
        """Each reason, its calls, and those of them that fail a check. The calls with none come last."""
        calls = Counter(row.reason for row in self._rows)
        failing = Counter(row.reason for row in self._rows if row.failed)
        ordered = sorted(calls, key=lambda reason: (reason is None, -calls[reason]))
        return [(reason, calls[reason], failing[reason]) for reason in ordered]

    def _act_totals(self) -> list[tuple[str, int, int]]:
        """Each act, its turns and its calls, the commonest first."""
        turns = sum(self._acts_by_speaker.values(), Counter[str]())
        calls = Counter(act for row in self._rows for act in row.acts)
        return [(act, turns[act], calls[act]) for act in sorted(self._acts, key=lambda act: -turns[act])]

    def _times_by_speaker(self) -> dict[str, dict[str, float]]:
        """Those who talk most come first. Hold and silence are known only where the turns were not given."""
        totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for row in self._rows:
            for speaker, seconds in row.talk.items():
                totals[speaker]["talk"] += seconds
            for speaker, times in row.times.speakers.items() if row.times else ():
                totals[speaker]["hold"] += times.hold
                totals[speaker]["silence"] += times.silence
        return {
            speaker: dict(totals[speaker]) for speaker in sorted(totals, key=lambda s: -totals[s]["talk"])
        }

    def _table(self, checks: list[str], speakers: list[str]) -> Iterator[list[object]]:
        named, others = speakers[:SPEAKERS_SHOWN], set(speakers[SPEAKERS_SHOWN:])
        yield [
            *("call", "reason", *(f"check:{check}" for check in checks), "duration", "hold", "silence"),
            *(f"talk:{self._masker.name(speaker)}" for speaker in named + ["(others)"] * bool(others)),
            *("turns", *(f"predicted:{act}" for act in self._acts)),
        ]
        for row in self._rows:
            times = [row.times.duration, row.times.hold, row.times.silence] if row.times else [None] * 3
            talk = [row.talk.get(speaker) for speaker in named]
            talk += [sum(row.talk[speaker] for speaker in row.talk if speaker in others)] * bool(others)
            yield [
                *(row.name, row.reason, *map(row.checks.get, checks)),
                *(seconds and round(seconds, 1) for seconds in [*times, *talk]),
                *(row.turns, *(row.acts[act] for act in self._acts)),
            ]

    def _timelines(
        self, checks: list[Check], locations: Locations
    ) -> Iterator[tuple[CallRow, Timeline, int]]:
        """A failing call of each check, then a second, and the others last, with how many turns to list."""
        failing = in_rotation(self._candidates[check.name] for check in checks)
        distinct = {row.number: (row, prediction) for row, prediction in failing + self._candidates[None]}
        turns_left = TURNS_SHOWN
        for row, prediction in list(distinct.values())[:TIMELINES_SHOWN]:
            yield row, timeline(prediction, row.number, self._masker, locations), min(row.turns, turns_left)
            turns_left -= row.turns
            if turns_left <= 0:
                return
