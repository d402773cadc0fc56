"""From a meaning to a sentence of the grammar that has it, and back."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from earwise.core.labels import DEVICE_SLOT, Meaning, Value, fold
from earwise.grammar.automaton import Part, Speller
from earwise.grammar.schema import Schema

MEANINGS_KEPT = 1_024

_MINUS = re.compile(r"\N{MINUS SIGN} ?|[\N{HYPHEN}-\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}]")
_BARE_POINT = re.compile(r"(?<![\w.,])(?=[.,]\d)")  # as in ".5"
_NUMBER_OR_LETTER = re.compile(r"((?:(?<!\w)-)?\d+(?:\.\d+)*)|([^\W_])")

Phrases = dict[frozenset[int], str]  # for each set of slots that a part can fill, its first wording


class Phrasebook:
    def __init__(self, parts: list[Part], schema: Schema) -> None:
        self._parts, self._names = parts, [slot.name for slot in schema.slots]
        self._speller = Speller(parts, {}, _spelling)
        self._sentence = lru_cache(MEANINGS_KEPT)(self._find_sentence)

    def meanings(self, text: str) -> list[Meaning]:
        """Every way in which the grammar reads a text."""
        found = {}
        for marks in sorted(self._speller.read(text)):
            # What was said comes before the sentence's fixed slots, and wins over them.
            filled = dict(fill for mark in reversed(marks) for fill in self._parts[mark].fills)
            intent = str(filled.pop(0))
            meaning = Meaning(intent, {self._names[slot]: value for slot, value in filled.items()})
            found[meaning.key] = meaning
        return list(found.values())

    def sentence(self, meaning: Meaning) -> str | None:
        """Where there is a choice, one that can be read in no other way."""
        slots = {fold(name): slot for slot, name in enumerate(self._names) if slot}
        wanted = {(slots[name], value) for name, value in meaning.key[1]} | {(0, meaning.key[0])}
        return self._sentence(frozenset(wanted))

    def _find_sentence(self, wanted: frozenset[tuple[int, str]]) -> str | None:
        first = None
        for text in self._sentences(dict(wanted)):
            if len(self.meanings(text)) == 1:
                return text
            first = first or text
        return first

    def _sentences(self, wanted: dict[int, str]) -> Iterator[str]:
        """One for each template that can mean what is wanted."""

        def fits(slot: int, value: Value) -> bool:
            return wanted.get(slot) == fold(value)

        @cache
        def phrases(position: int) -> Phrases:
            part = self._parts[position]
            if part.kind == "value":
                return {frozenset([part.fills[0][0]]): ""} if fits(*part.fills[0]) else {}
            if part.kind == "choice":
                return {slots: text for item in reversed(part.items) for slots, text in phrases(item).items()}
            found, gap = {frozenset[int](): part.text}, " " * (part.kind == "permutation")
            for item in reversed(part.items):  # A value stands after its words, and rules most of them out.
                pairs = ((left, right) for left in phrases(item).items() for right in found.items())
                if not (found := {a | b: f"{one}{gap}{other}" for (a, one), (b, other) in pairs}):
                    break
            return found

        for template in self._parts[self._parts[-1].items[-1]].items:
            end = self._parts[self._parts[template].items[-1]]
            for said, text in phrases(template).items():
                fixed = {slot: value for slot, value in end.fills if slot not in said}
                if said | set(fixed) == set(wanted) and all(map(fits, fixed, fixed.values())):
                    yield " ".join(text.split())


def naming_most(meanings: list[Meaning]) -> list[Meaning]:
    """Of several readings, those with the longest name of a device, which is how Home Assistant chooses.

    "The kitchen lamp" in no area says more of a name than "the lamp" in the kitchen, or than no name.
    """
    lengths = [len(str(meaning.slots.get(DEVICE_SLOT, ""))) for meaning in meanings]
    return [meaning for meaning, length in zip(meanings, lengths, strict=True) if length == max(lengths)]


def label_parts(schema: Schema) -> list[Part]:
    """For a model with no grammar: a sentence is the intent, then each slot's name and value."""
    parts = [Part(kind="text")]

    def add(part: Part) -> int:
        parts.append(part)
        return len(parts) - 1

    def filled(slot: int, value: Value) -> int:
        text = add(Part(kind="text", text=f" {schema.slots[slot].name} {value}"))
        return add(Part(kind="sequence", items=(text, add(Part(kind="value", fills=((slot, value),))))))

    @cache
    def any_of(slot: int, options: tuple[int, ...]) -> int:
        values = (value for option in options for value in schema.slots[slot].option(option))
        return add(Part(kind="choice", items=tuple(0 if v is None else filled(slot, v) for v in values)))

    def sentence(row: list[list[int]]) -> int:
        [intent] = schema.slots[0].option(row[0][0])
        slots = (any_of(slot, tuple(options)) for slot, options in enumerate(row) if slot)
        items = add(Part(kind="text", text=intent)), *slots, add(Part(kind="end", fills=((0, intent),)))
        return add(Part(kind="sequence", items=items))

    sentences = add(Part(kind="choice", items=tuple(map(sentence, schema.combinations))))
    add(Part(kind="sequence", items=(sentences,)))
    return parts


def _spelling(text: str) -> str:
    """No case, spaces or punctuation, but for the signs and decimal points of numbers.

    A semicolon ends each number, so "1-2" is never 12, and 12 never fills two slots.
    """
    text = _BARE_POINT.sub("0", _MINUS.sub("-", fold(text)))
    return "".join(letter or f"{number};" for number, letter in _NUMBER_OR_LETTER.findall(text))
