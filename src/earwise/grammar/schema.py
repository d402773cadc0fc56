"""How meanings map to the classes that the slot decoders predict."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel

from earwise.core.labels import FREE_TEXT, Meaning, Numbers, Value, fold

ABSENT = 0  # For the intent, this class means "not a command".
UNLISTED = 1
FIRST_VALUE = 2
IGNORED = -100  # PyTorch's target for "no loss here"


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
        if value is None:
            return self._unnumbered(ABSENT)
        return self._codes[fold(value) if self.knows(value) else FREE_TEXT]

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
