"""What a conversations model answers."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Turn:
    """`acts` are those whose score reaches their threshold, the likeliest first. Times are in seconds."""

    speaker: str | None
    start: float | None
    end: float | None
    acts: list[str]
    scores: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Call:
    path: str | None
    turns: list[Turn]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
