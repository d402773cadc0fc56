"""One call as a report shows it: its turns in lanes and as masked text, and the sound of its player."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

from earwise.apps.batch.jobs import Origin, Prediction
from earwise.apps.reports.locations import Locations
from earwise.apps.reports.masking import Masker
from earwise.apps.reports.players import HAS_NO_FILE, IS_LOST, IS_MASKED, Sound
from earwise.audio.segments import Segment
from earwise.conversations.results import Call


@dataclass(frozen=True)
class ShownTurn:
    speaker: str
    start: float  # in seconds, or in turns where the call is not timed
    end: float
    acts: list[str]
    text: str | None
    is_masked: bool
    segment: Segment | None  # where to hear it

    @property
    def sound(self) -> Sound:
        if self.is_masked:
            return Sound(absence=IS_MASKED)
        return Sound(turns=[self.segment] if self.segment else [], is_checked=self.text is not None)


@dataclass(frozen=True)
class Timeline:
    turns: list[ShownTurn]
    is_timed: bool  # whether its turns have times on one clock
    start: float
    end: float
    sound: Sound


def timeline(prediction: Prediction, number: int, masker: Masker, locations: Locations) -> Timeline:
    call = cast(Call, prediction.result)
    origins = prediction.origins or [Origin(None, None, None)] * len(call.turns)
    paths = {*prediction.recordings, *(origin.path for origin in origins if origin.path)}
    files = {path: locations.of(path, number) for path in paths}
    texts = [turn.text or origin.text or "" for turn, origin in zip(call.turns, origins, strict=True)]
    masked = masker.turns(texts, [turn.speaker for turn in call.turns])
    is_timed, turns = bool(prediction.recordings) or _is_timed(call, len(paths)), []
    for index, (turn, origin) in enumerate(zip(call.turns, origins, strict=True)):
        start, end = (turn.start or 0, turn.end or 0) if is_timed else (index, index + 0.9)
        file = origin.path and files[origin.path]
        segment = Segment(turn.start, turn.end, channel=origin.channel, audio=file) if file else None
        speaker, is_masked = masker.name(turn.speaker or ""), masked[index] != texts[index]
        text = None if turn.text is None and origin.text is None else masked[index]
        turns.append(ShownTurn(speaker, start, end, turn.acts, text, is_masked, segment))
    # A table's files may hold other calls too, so its call starts at its first turn.
    start = 0 if prediction.recordings else min((turn.start for turn in turns), default=0)
    end = max([call.times.duration if call.times else 0, *(turn.end for turn in turns)])
    sound = _sound([files[path] or "" for path in prediction.recordings], turns, start if is_timed else None)
    if not all(files.values()):
        sound = replace(sound, absence=IS_LOST)
    return Timeline(turns, is_timed, start, end, sound)


def _is_timed(call: Call, file_count: int) -> bool:
    """Where each turn has a file of its own, its times may count from the start of that file."""
    starts = [turn.start or 0 for turn in call.turns]
    is_ordered = all(earlier < later for earlier, later in pairwise(starts))
    has_own_files = file_count == len(starts) and (
        file_count > len({t.speaker for t in call.turns}) or not is_ordered
    )
    return all(turn.end for turn in call.turns) and not has_own_files


def _sound(recordings: list[str], turns: list[ShownTurn], start: float | None) -> Sound:
    """Of a table's call, only the turns are played."""
    audible = [turn.segment for turn in turns if turn.segment and not turn.is_masked]
    silenced = [(turn.start, turn.end) for turn in turns if turn.is_masked and start is not None]
    absence = None
    if not recordings and not audible:
        absence = IS_MASKED if any(turn.segment for turn in turns) else HAS_NO_FILE
    is_checked = bool(turns) and all(turn.text is not None for turn in turns)
    return Sound(recordings, audible, start=start, silenced=silenced, is_checked=is_checked, absence=absence)
