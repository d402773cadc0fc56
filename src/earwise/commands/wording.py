"""A grammar in the form that the runtime reads: its parts, and the ways in which Whisper writes words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from earwise.core.labels import Value, fold, letters, plain
from earwise.grammar.automaton import Part
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.schema import Schema
from earwise.grammar.tree import Blank, Choice, Entry, Grammar, Node, Permutation, Range, Text

MOST_NUMBERS = 10_000  # that are spelled out in words
_SYMBOLS = {"percent": "%", "degrees": "°"}


def parts(grammar: Grammar, schema: Schema) -> list[Part]:
    """Equal parts are listed once, and the last is the whole grammar."""
    positions: dict[Part, int] = {}
    slots = {fold(slot.name): index for index, slot in enumerate(schema.slots) if index}

    def add(kind: Any, *items: int, **rest: Any) -> int:
        return positions.setdefault(Part(kind=kind, items=items, **rest), len(positions))

    def any_of(texts: Iterable[str]) -> int:
        return add("choice", *(add("text", text=text) for text in texts))

    def values(entry: Entry | Range) -> Iterable[tuple[int, Value]]:
        if isinstance(entry, Entry):
            yield position(entry.spoken), entry.value
            return
        for index in range(entry.numbers.count):
            number = entry.numbers.spoken(index)
            forms = {str(plain(number))}
            if entry.numbers.count <= MOST_NUMBERS:
                forms.update(spoken_forms(number, grammar.language, entry.ordinal))
            yield any_of(sorted(forms)), entry.numbers.value(index)

    @cache
    def position(node: Node) -> int:
        if isinstance(node, Text):
            return add("text", text=node.text)
        if isinstance(node, Blank):
            slot, options = slots[fold(node.slot)], (own for entry in node.entries for own in values(entry))
            filled = (
                add("sequence", spoken, add("value", fills=[(slot, value)])) for spoken, value in options
            )
            return add("choice", *filled)
        kind = {Choice: "choice", Permutation: "permutation"}.get(type(node), "sequence")
        return add(kind, *map(position, node.items))

    skipped, sentences = any_of(["", *grammar.skip_words]), []
    for template in grammar.templates:
        fills = [(0, template.intent), *((slots[fold(name)], own) for name, own in template.fixed.items())]
        # With the intent first as well, the slot decoders steer the second pass from its first word.
        intent, end = add("value", fills=fills[:1]), add("end", fills=fills)
        sentences.append(add("sequence", intent, position(template.body), skipped, end))
    add("sequence", skipped, add("choice", *sentences))
    return list(positions)


def phrasebook(grammar: Grammar, schema: Schema) -> Phrasebook:
    return Phrasebook(parts(grammar, schema), schema)


def writings(texts: Iterable[str], language: str) -> dict[str, list[str]]:
    """By its letters, how each word of the texts may be written."""
    found: dict[str, set[str]] = defaultdict(set)
    for word in {word.strip(",.?!") for text in texts for word in re.split(r"[\s-]", text)}:
        found[letters(word)] |= {word, word.lower(), word.capitalize()}
    for number in range(101):
        for form in spoken_forms(number, language):
            if all(letters(word) in found for word in re.split("[ -]", form)):
                found[letters(form)].add(str(number))
    for word in _SYMBOLS.keys() & found.keys():
        found[word].add(_SYMBOLS[word])
    return {
        word: [space + form for form in sorted(forms) for space in ("", " ")]
        for word, forms in sorted(found.items())
        if word
    }


def showing_most_words(sentences: list[str]) -> Iterable[str]:
    """Sentences in turn, each with the most and commonest words that the ones before it lack."""
    words = {sentence: sorted(set(sentence.split())) for sentence in sentences}
    unseen = Counter(word for own in words.values() for word in own)
    while unseen:
        best = max(words, key=lambda sentence: sum(unseen[word] ** 0.5 for word in words[sentence]))
        yield best
        for word in words[best]:
            del unseen[word]
