"""What a command can mean, and how labels are compared."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, ConfigDict

Value = str | bool | int | float

NO_INTENT = ""  # The one intent of recordings that are labelled with slots alone.
FROM_CONTEXT = "$context"  # The value of a slot that the listening device must supply, as in "in here".
DEVICE_SLOT = "name"  # The slot in which Home Assistant's templates name a device.
FREE_TEXT = "$text"  # Among a slot's values, it stands for any words.
RESPONSE_SLOT = "$response"  # It tells "are all doors locked" from "is any door locked".


def fold(value: Value) -> str:
    """The form in which labels are compared: "Kitchen" is "kitchen ", and 3.0 is 3."""
    text = str(plain(value))
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def loosely(value: Value) -> str:
    """The form in which typed labels are taken for one: "turn_on" is "Turn on", and "+21.50" is 21.5."""
    text = unicodedata.normalize("NFKC", fold(value)).removesuffix(".")
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", text):
        return fold(float(text))
    return re.sub(r"(?<=[^\W\d_])[-_\N{HYPHEN}-\N{EN DASH}](?=[^\W_])", " ", text.replace("\u2019", "'"))


def letters(text: str) -> str:
    """The form in which wordings are compared: no case, spaces or punctuation."""
    return "".join(filter(str.isalnum, fold(text)))


def names(text: str | None) -> list[str] | None:
    """A list as users type it: "agent, caller"."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def distinct[V: Value](values: Iterable[V]) -> list[V]:
    """Of labels that differ only in case or spacing, the first."""
    first: dict[str, V] = {}
    for value in values:
        first.setdefault(fold(value), value)
    return list(first.values())


def plain(value: Value) -> Value:
    return int(value) if isinstance(value, float) and value.is_integer() else value


@dataclass(frozen=True)
class Meaning:
    """The label of a clip. `unlisted` names a slot that was given a value from outside its list."""

    intent: str
    slots: dict[str, Value] = field(default_factory=dict)
    unlisted: str | None = None

    def __str__(self) -> str:
        return " ".join([self.intent, *(f"{name}={value!r}" for name, value in self.slots.items())]).strip()

    @property
    def response(self) -> str | None:
        return str(self.slots[RESPONSE_SLOT]) if RESPONSE_SLOT in self.slots else None

    def with_response(self, response: str | None) -> Meaning:
        """A copy with this response. None removes the response slot, which users never see."""
        slots = {name: value for name, value in self.slots.items() if name != RESPONSE_SLOT}
        return replace(self, slots=slots if response is None else slots | {RESPONSE_SLOT: response})

    @property
    def key(self) -> tuple[str, frozenset[tuple[str, str]]]:
        return fold(self.intent), frozenset((fold(name), fold(value)) for name, value in self.slots.items())


class Numbers(BaseModel):
    """A range as it is spoken. A slot's value is the spoken number times the multiplier."""

    model_config = ConfigDict(frozen=True)

    start: int
    stop: int
    step: int = 1
    parts_per_unit: int = 1  # 2 for halves, 10 for tenths
    multiplier: float = 1

    @property
    def count(self) -> int:
        return ((self.stop - self.start) // self.step + 1) * self.parts_per_unit

    def spoken(self, index: int) -> float:
        whole, part = divmod(index, self.parts_per_unit)
        return round(self.start + whole * self.step + part / self.parts_per_unit, 1)

    def value(self, index: int) -> Value:
        return plain(round(self.spoken(index) * self.multiplier, 9))

    def spoken_for(self, value: Value) -> float | None:
        """The number to say for a slot's value, if the range has that value."""
        if isinstance(value, str) or not self.multiplier:
            return None
        whole, part = divmod(round(value / self.multiplier - self.start, 6), self.step)
        index = int(whole) * self.parts_per_unit + round(part * self.parts_per_unit)
        return self.spoken(index) if 0 <= index < self.count and self.value(index) == value else None
