"""From a text to what it means in a grammar, and from a meaning back to a sentence."""

import heapq
import re
from collections.abc import Collection
from functools import cache, lru_cache

from earwise.core.labels import Meaning, Value, fold
from earwise.grammar import reading as readings
from earwise.grammar import tree
from earwise.grammar.automaton import Automaton
from earwise.grammar.reading import Reading
from earwise.grammar.schema import Schema
from earwise.grammar.spelling import spell
from earwise.grammar.wording import Writer

MEANINGS_KEPT = 1_024
MAX_READINGS = 256  # Several free texts could otherwise divide a long text in very many ways.


class Phrasebook:
    def __init__(self, grammar: tree.Grammar) -> None:
        self.grammar, self.automaton = grammar, Automaton(grammar)
        self._start = Reading(self.automaton.start())
        self._sentence = lru_cache(MEANINGS_KEPT)(self._find_sentence)

    def meanings(self, text: str) -> list[Meaning]:
        """The ways in which the grammar reads a text, of which listed values come before free text."""
        meanings = (reading.meaning for reading in self.whole_readings(text, self._start))
        return sorted({meaning.key: meaning for meaning in meanings}.values(), key=str)

    def whole_readings(self, text: str, start: Reading) -> list[Reading]:
        found = self._read(text, start)
        whole = (done for reading in found for done in readings.finished(self.automaton, reading))
        return readings.preferred(whole, self.grammar.is_home)

    def can_go_on(self, text: str, intents: Collection[str] | None) -> bool:
        """Whether a sentence of the intents can go on from the text with more than a skip word."""
        skipped = {word for phrase in self.grammar.skip_words for word in spell(phrase).split()[:1]}
        found, automaton = self._read(text, Reading(self.automaton.start(intents))), self.automaton
        return not found or any(
            any(True for _ in readings.in_free_text(automaton, reading))
            or automaton.takes_digits(reading.place)
            or automaton.words(reading.place) - skipped
            for reading in found
        )

    def _read(self, text: str, start: Reading) -> list[Reading]:
        found = [start]
        for word in re.findall(r"(?:\N{MINUS SIGN} )?\S+", text):
            word, longer = f" {word}", dict[Reading, None]()
            for reading in found:
                for following in readings.as_grammar(self.automaton, reading, word, spell(f"{word} ")):
                    if not following.joined_numbers:  # Whoever types 12 does not mean 1 and then 2.
                        longer[following] = None
                for following in readings.in_free_text(self.automaton, reading):
                    longer[following._replace(text=following.text + word)] = None
            found = heapq.nsmallest(MAX_READINGS, longer, key=lambda reading: reading.free_characters)
        return found

    def sentence(self, meaning: Meaning, heard: str | None = None) -> str | None:
        """If possible, one that can be read in no other way. None if the grammar lacks the meaning.

        It keeps the wording of the text that was `heard`, less its skip words. Home Assistant's templates
        also allow wordings that nobody says, which it may read in another way, or not know in its release.
        """
        slots = tuple((fold(name), value) for name, value in meaning.slots.items())
        return self._sentence(fold(meaning.intent), slots, heard)

    def _find_sentence(
        self, intent: str, slots: tuple[tuple[str, Value], ...], heard: str | None
    ) -> str | None:
        first, wanted = None, Meaning(intent, dict(slots))
        templates = [t for t in self.grammar.templates if fold(t.intent) == intent and not t.is_paraphrase]
        for guide in [heard, None] if heard else [None]:
            for text in Writer(self.grammar, wanted.slots, guide).sentences(templates):
                if [meaning.key for meaning in self.meanings(text)] == [wanted.key]:
                    return text
                first = first or text
        return first


def label_grammar(schema: Schema, language: str) -> tree.Grammar:
    """For a model with no grammar: a sentence is the intent, then each slot's name and value."""

    @cache
    def any_of(index: int, options: tuple[int, ...]) -> tree.Node:
        slot = schema.slots[index]
        values = [value for option in options for value in slot.option(option)]
        entries = tuple(tree.Entry(v, tree.Text(f" {slot.name} {v}")) for v in values if v is not None)
        blank = tree.Blank(slot.name, entries, slot.name)
        return tree.optional(blank) if None in values else blank

    def template(row: list[list[int]]) -> tree.Template:
        [intent] = schema.slots[0].option(row[0][0])
        slots = (any_of(index, tuple(options)) for index, options in enumerate(row) if index)
        return tree.Template(intent, tree.Sequence((tree.Text(intent), *slots)), "the model's labels")

    return tree.Grammar(language, tuple(map(template, schema.combinations)))
