"""What a commands model answers."""

from dataclasses import asdict, dataclass, field
from typing import Any

from earwise.core.labels import Value


@dataclass(frozen=True)
class Alternative:
    intent: str | None
    slots: dict[str, Value]
    confidence: float
    response: str | None = None


@dataclass(frozen=True)
class Command:
    """What a clip means.

    `confidence` is the chance that the closest meaning is exactly right. If it is under the threshold, the
    clip is not understood, and that meaning is the first of the alternatives.

    `text` is what was heard. A clip that is not understood has it only on request.

    `response` is that of the Home Assistant template, if sentences with these slots can have different ones.
    """

    path: str | None
    understood: bool
    intent: str | None
    slots: dict[str, Value]
    confidence: float
    alternatives: list[Alternative]
    text: str | None = field(default=None, kw_only=True)
    response: str | None = field(default=None, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """`response` is left out where there is none."""
        return asdict(self, dict_factory=lambda items: dict(i for i in items if i != ("response", None)))


@dataclass(frozen=True)
class Heard(Command):
    """A command in a stream. Times are in seconds of audio, from the stream's start."""

    start: float
    end: float
