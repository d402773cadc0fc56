"""What a command can mean, and how a meaning maps to the classes that the network predicts."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

Value = str | bool | int | float

ABSENT = 0  # For the intent, this class means "not a command".
UNLISTED = 1
FIRST_VALUE = 2
IGNORED = -100  # PyTorch's target for "no loss here"

NO_INTENT = ""  # The one intent of recordings that are labelled with slots alone.
FROM_CONTEXT = "$context"  # The value of a slot that the listening device must supply, as in "in here".
DEVICE_SLOT = "name"  # Home Assistant's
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

    def with_response(self, response: str | None) -> "Meaning":
        """None gives the slots as users see them."""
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


class Slot(BaseModel):
    """One decoder's vocabulary.

    Its first part chooses between absent, unlisted, each listed value and "a number". A number has further
    parts: its sign where it can be negative, and one for each decimal place.
    """

    name: str
    values: list[Value] = []
    ranges: list[Numbers] = []

    @cached_property
    def part_sizes(self) -> list[int]:
        first = FIRST_VALUE + len(self.values) + len(self._multipliers)
        return [first] + [2] * self._signed + [10] * len(self._places)

    def code(self, value: Value | None) -> list[int]:
        """The class of each part."""
        return self._unnumbered(ABSENT) if value is None else self._codes[fold(value)]

    def knows(self, value: Value | None) -> bool:
        return value is None or fold(value) in self._codes

    def unlisted_code(self) -> list[int]:
        return self._unnumbered(UNLISTED)

    def option(self, index: int) -> list[Any]:
        """The values of an option. Option 0 is "absent"; then come the listed values, then the ranges."""
        if index <= len(self.values):
            return [self.values[index - 1] if index else None]
        numbers = self.ranges[index - 1 - len(self.values)]
        return [numbers.value(position) for position in range(numbers.count)]

    def _unnumbered(self, first: int) -> list[int]:
        return [first] + [IGNORED] * (len(self.part_sizes) - 1)

    @cached_property
    def _codes(self) -> dict[str, list[int]]:
        codes = {
            fold(value): self._unnumbered(FIRST_VALUE + index) for index, value in enumerate(self.values)
        }
        for numbers in self.ranges:
            first = FIRST_VALUE + len(self.values) + self._multipliers.index(numbers.multiplier)
            for index in range(numbers.count):
                tenths = round(numbers.spoken(index) * 10)
                digits = [abs(tenths) // 10**place % 10 for place in self._places]
                codes[fold(numbers.value(index))] = [first] + [int(tenths < 0)] * self._signed + digits
        return codes

    @cached_property
    def _multipliers(self) -> list[float]:
        return sorted({numbers.multiplier for numbers in self.ranges})

    @cached_property
    def _signed(self) -> bool:
        return any(numbers.start < 0 for numbers in self.ranges)

    @cached_property
    def _places(self) -> range:
        """Powers of ten, of a number counted in tenths."""
        if not self.ranges:
            return range(0)
        largest = max(max(abs(numbers.start), abs(numbers.stop)) for numbers in self.ranges)
        has_fractions = any(numbers.parts_per_unit > 1 for numbers in self.ranges)
        return range(0 if has_fractions else 1, len(str(largest)) + 1)


class Schema(BaseModel):
    """The slots, of which the first is the intent, and the combinations that they allow.

    A combination lists, for each slot, the options that it may take there (see `Slot.option`).
    """

    slots: list[Slot]
    combinations: list[list[list[int]]]

    @property
    def intents(self) -> list[str]:
        return [str(intent) for intent in self.slots[0].values]

    def targets(self, meaning: Meaning | None) -> list[int]:
        """The class of every part of every slot. What is not a command trains the intent alone."""
        intent, *others = self.slots
        if meaning is None:
            return intent.code(None) + [IGNORED] * sum(len(slot.part_sizes) for slot in others)
        filled = {fold(name): value for name, value in meaning.slots.items()}
        targets = list(intent.code(meaning.intent))
        for slot in others:
            is_unlisted = meaning.unlisted is not None and fold(slot.name) == fold(meaning.unlisted)
            targets += slot.unlisted_code() if is_unlisted else slot.code(filled.get(fold(slot.name)))
        return targets
