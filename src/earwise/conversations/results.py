"""What a conversations model answers. Times are in seconds."""

from dataclasses import asdict, dataclass, field
from typing import Any

UNKNOWN_SPEAKER = "unknown"  # Among the times, it stands for the turns that have no speaker.


@dataclass(frozen=True)
class Turn:
    """`acts` are those whose score reaches their threshold, the likeliest first.

    `text` is None unless it was given or asked for, or the model makes a transcript anyway.
    """

    speaker: str | None
    start: float | None
    end: float | None
    acts: list[str]
    scores: dict[str, float]
    text: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """A turn with no text has no such key."""
        return {key: value for key, value in asdict(self).items() if key != "text" or value is not None}


@dataclass(frozen=True)
class SpeakerTimes:
    """One speaker's side of a call. The three add up to the call's duration."""

    talk: float
    hold: float  # while music or ringing plays on any channel, and this speaker does not talk
    silence: float


@dataclass(frozen=True)
class Times:
    duration: float
    hold: float  # while music or ringing plays, and nobody talks
    silence: float  # while there is neither talk nor hold
    speakers: dict[str, SpeakerTimes]


@dataclass(frozen=True)
class Call:
    """`reason` is None if the call fits none of the model's. `times` is None if the turns were given."""

    path: str | None
    turns: list[Turn]
    reason: str | None = None
    checks: dict[str, bool] = field(default_factory=dict)  # whether the call passes each
    times: Times | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"turns": [turn.to_dict() for turn in self.turns]}
