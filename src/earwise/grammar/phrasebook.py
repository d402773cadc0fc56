"""From a text to what it means in a grammar, and from a meaning back to a sentence."""

import heapq
import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache

from earwise.core.labels import Meaning, Value, fold, plain
from earwise.grammar import reading as readings
from earwise.grammar import tree
from earwise.grammar.automaton import Automaton
from earwise.grammar.numbers import digit_forms
from earwise.grammar.reading import Reading
from earwise.grammar.schema import Schema
from earwise.grammar.spelling import spell

MEANINGS_KEPT = 1_024
MAX_READINGS = 256  # Several free texts could otherwise divide a long text in very many ways.

Phrases = dict[frozenset[str], str]  # for each set of slots that a node can fill, its first wording


class Phrasebook:
    def __init__(self, grammar: tree.Grammar) -> None:
        self.grammar, self.automaton = grammar, Automaton(grammar)
        self._start = Reading(self.automaton.start())
        self._sentence = lru_cache(MEANINGS_KEPT)(self._find_sentence)

    def meanings(self, text: str) -> list[Meaning]:
        """The ways in which the grammar reads a text, of which listed values come before free text."""
        meanings = (reading.meaning for reading in self._whole_readings(text))
        return sorted({meaning.key: meaning for meaning in meanings}.values(), key=str)

    def _whole_readings(self, text: str) -> list[Reading]:
        whole = (
            done
            for reading in self._read(text, self._start)
            for done in readings.finished(self.automaton, reading)
        )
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

        The template of the text that was `heard` is tried first. A Home Assistant of another release lacks
        some of our templates, and this way it never gets one of those for a sentence that it knows.
        """
        slots = tuple((fold(name), value) for name, value in meaning.slots.items())
        said = frozenset(reading.template for reading in self._whole_readings(heard)) if heard else None
        return self._sentence(fold(meaning.intent), slots, said or frozenset())

    def _find_sentence(
        self, intent: str, slots: tuple[tuple[str, Value], ...], said: frozenset[tree.Template | None]
    ) -> str | None:
        first, wanted = None, Meaning(intent, dict(slots))
        templates = (template for template in self.grammar.templates if fold(template.intent) == intent)
        for text in self._sentences(
            sorted(templates, key=lambda template: template not in said), wanted.slots
        ):
            if [meaning.key for meaning in self.meanings(text)] == [wanted.key]:
                return text
            first = first or text
        return first

    def _sentences(self, templates: list[tree.Template], wanted: dict[str, Value]) -> Iterator[str]:
        """One for each of the templates that can mean what is wanted."""

        @cache
        def phrases(node: tree.Node) -> Phrases:
            if isinstance(node, tree.Text):
                return {frozenset(): node.text}
            if isinstance(node, tree.Blank):
                slot = fold(node.slot)
                texts = (wording(entry, wanted[slot]) for entry in node.entries if slot in wanted)
                return next(({frozenset([slot]): text} for text in texts if text is not None), {})
            if isinstance(node, tree.Choice):
                return {slots: text for item in reversed(node.items) for slots, text in phrases(item).items()}
            found, gap = {frozenset[str](): ""}, " " * isinstance(node, tree.Permutation)
            for item in node.items:
                pairs = ((left, right) for left in found.items() for right in phrases(item).items())
                if not (found := {a | b: f"{first}{gap}{second}" for (a, first), (b, second) in pairs}):
                    break
            return found

        def wording(entry: tree.Filler, value: Value) -> str | None:
            if isinstance(entry, tree.Entry):
                return phrases(entry.spoken)[frozenset()] if fold(entry.value) == fold(value) else None
            if isinstance(entry, tree.Wildcard):
                return str(value)
            number = entry.numbers.spoken_for(value)
            if number is None:
                return None
            return (
                digit_forms(number, self.grammar.language, ordinal=True)[-1]
                if entry.ordinal
                else str(plain(number))
            )

        for template in templates:
            for said, text in phrases(template.body).items():
                fixed = {
                    fold(name): fold(value)
                    for name, value in template.fixed.items()
                    if fold(name) not in said
                }
                if fixed == {name: fold(value) for name, value in wanted.items() if name not in said}:
                    yield " ".join(text.split())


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
