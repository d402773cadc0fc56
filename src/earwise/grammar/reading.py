"""Reads text by a grammar, a piece at a time, and keeps each way in which it can be understood."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from earwise.core.labels import DEVICE_SLOT, Meaning
from earwise.grammar.automaton import FINAL, Automaton, Fill, Place, Skipped, Step
from earwise.grammar.spelling import splits_a_word
from earwise.grammar.tree import Template

VERBATIM_INTENT = "HomeSentence"  # of a home's sentence triggers and answers, which go back word for word
BUILT_IN_PREFIX = "Hass"  # of the names of Home Assistant's own intents

_AROUND_FREE_TEXT = " .,!?:;…\"'-"
_BEFORE_FREE_TEXT = re.compile(rf"(?:(?!-\d)[{_AROUND_FREE_TEXT}])*")  # A number keeps its sign.


class Reading(NamedTuple):
    place: Place  # Inside free text, this is the place after it.
    text: str = ""
    fills: tuple[Fill, ...] = ()
    template: Template | None = None  # once the sentence is whole
    open_slot: str | None = None  # whose free text is being read
    open_from: int = 0  # where in `text` that began
    free_spans: tuple[tuple[int, int], ...] = ()  # of the finished free texts, in `text`
    joined_numbers: int = 0
    skip_words: int = 0

    @property
    def free_characters(self) -> int:
        unfinished = len(self.text) - self.open_from if self.open_slot else 0
        return unfinished + sum(end - start for start, end in self.free_spans)

    @property
    def meaning(self) -> Meaning:
        """What was said wins over a sentence's fixed slots."""
        assert self.template
        return Meaning(self.template.intent, self.template.fixed | dict(self.fills))

    def after(self, step: Step, text: str = "") -> Reading:
        fills, template, skip_words = self.fills, self.template, self.skip_words
        for mark in step.marks:
            if isinstance(mark, Fill):
                fills = (*fills, mark)
            elif isinstance(mark, Skipped):
                skip_words += 1
            else:
                template = mark
        joined = self.joined_numbers + step.joined_numbers
        return Reading(
            step.place, self.text + text, fills, template, None, 0, self.free_spans, joined, skip_words
        )

    def closed(self) -> Reading | None:
        """With any free text ended here. None if that text has no word yet."""
        if self.open_slot is None:
            return self
        value = _BEFORE_FREE_TEXT.sub("", self.text[self.open_from :].rstrip(_AROUND_FREE_TEXT), count=1)
        if not any(character.isalnum() for character in value):
            return None
        fills, spans = (
            (*self.fills, Fill(self.open_slot, value)),
            (*self.free_spans, (self.open_from, len(self.text))),
        )
        return self._replace(fills=fills, open_slot=None, open_from=0, free_spans=spans)


def as_grammar(automaton: Automaton, reading: Reading, text: str, characters: str) -> list[Reading]:
    """The ways in which a text, spelled as `characters`, goes on with the grammar's own words."""
    if not (closed := reading.closed()):
        return []
    follows_free_text = closed.free_spans and closed.free_spans[-1][1] == len(closed.text)
    if follows_free_text and splits_a_word(closed.text, text):
        return []
    steps = automaton.advance(closed.place, characters, closed.text[-1:].isdigit())
    return [closed.after(step, text) for step in steps]


def in_free_text(automaton: Automaton, reading: Reading) -> Iterator[Reading]:
    """The ways in which free text goes on or starts here."""
    if reading.open_slot:
        yield reading
    if closed := reading.closed():
        for step in automaton.closure(closed.place):
            for slot, following in automaton.wildcards(step.place.state).items():
                yield closed.after(step)._replace(
                    place=Place(following, False), open_slot=slot, open_from=len(closed.text)
                )


def finished(automaton: Automaton, reading: Reading) -> list[Reading]:
    """The ways in which the sentence can end here."""
    closed = reading.closed()
    return (
        [closed.after(step) for step in automaton.closure(closed.place) if step.place.state == FINAL]
        if closed
        else []
    )


def preferred(readings: Iterable[Reading], is_home: bool) -> list[Reading]:
    """Of the readings of one text, those with the least free text, and then with no numbers run together.

    Home Assistant then takes a sentence trigger, then a custom sentence, and then the longest device name:
    "the kitchen lamp" before "the lamp" in the kitchen. Last, a word of a sentence comes before a skip word:
    "yes please" before "yes".
    """

    def rank(reading: Reading) -> tuple[int, ...]:
        name = str(reading.meaning.slots.get(DEVICE_SLOT, "")) if is_home else ""
        intent = reading.meaning.intent
        priority = (intent != VERBATIM_INTENT) + intent.startswith(BUILT_IN_PREFIX) if is_home else 0
        return reading.free_characters, reading.joined_numbers, priority, -len(name), reading.skip_words

    ranked = [(rank(reading), reading) for reading in readings]
    best = min((order for order, _ in ranked), default=None)
    return [reading for order, reading in ranked if order == best]
