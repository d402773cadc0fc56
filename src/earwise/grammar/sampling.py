"""Sentences drawn from a grammar, balanced over intents and values.

Every sentence is drawn for a target: an intent, or one value of one slot. Its choices follow from the
target's name and not from a running generator, so an edit to the grammar changes few of the sentences, and
the speech already made for the others is used again.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from earwise.core.labels import Meaning, Numbers, Value, plain
from earwise.core.seeding import generator, one_of, rendezvous, stable_hash
from earwise.grammar.numbers import spoken_forms
from earwise.grammar.tree import (
    Blank,
    Choice,
    Entry,
    Filler,
    Grammar,
    Node,
    Permutation,
    Range,
    Template,
    Text,
    Wildcard,
    without_empty_lists,
)

INTENT_SHARE = 0.35  # of the sentences; the rest is shared among the values
RANGE_WEIGHT = 40  # A long range gets as many sentences as this many listed values.
WILDCARD_WEIGHT = 8
SKIP_WORD_CHANCE = 0.15
STAND_INS = ("apples", "bread", "coffee", "music", "paper", "pasta", "rain", "summer", "tickets", "window")

Words = Callable[[int, np.random.Generator], str]  # Gives the requested number of random words.


@dataclass(frozen=True)
class Piece:
    written: str  # with numbers as digits
    spoken: str  # with numbers as words
    blank: Blank | None = None


@dataclass(frozen=True)
class Sentence:
    pieces: tuple[Piece, ...]
    meaning: Meaning | None
    seed: int

    @property
    def written(self) -> str:
        return " ".join("".join(piece.written for piece in self.pieces).split())

    @property
    def spoken(self) -> str:
        return " ".join("".join(piece.spoken for piece in self.pieces).split())


@dataclass
class _Target:
    templates: dict[Template, None] = field(default_factory=dict)
    entries: dict[Blank, Filler] = field(default_factory=dict)
    weight: int = 1


def size(grammar: Grammar) -> int:
    """How much there is to learn: the number of intents and values."""
    return sum(target.weight for targets in _targets(grammar) for target in targets.values())


def stand_in_words(count: int, rng: np.random.Generator) -> str:
    return " ".join(one_of(STAND_INS, rng) for _ in range(count))


def sample(grammar: Grammar, count: int, seed: int, words: Words = stand_in_words) -> list[Sentence]:
    """About `count` sentences: a few more where that is needed to treat all targets alike.

    `words` makes up free text.
    """
    intents, values = _targets(grammar)
    share = INTENT_SHARE if values else 1
    sentences = []
    for targets, budget in ((intents, count * share), (values, count * (1 - share))):
        total = sum(target.weight for target in targets.values())
        for name, target in targets.items():
            for turn in range(math.ceil(budget * target.weight / total)):
                sentences.append(
                    _Drawing(grammar, target, turn, stable_hash(seed, name, turn), words).sentence()
                )
    return sentences


def sample_of_intents(grammar: Grammar, count: int) -> list[Sentence]:
    """`count` sentences of each intent, however many values there are."""
    return [
        _Drawing(grammar, target, turn, stable_hash(name, turn), stand_in_words).sentence()
        for name, target in _targets(grammar)[0].items()
        for turn in range(count)
    ]


def _targets(grammar: Grammar) -> tuple[dict[object, _Target], dict[object, _Target]]:
    intents: dict[object, _Target] = defaultdict(_Target)
    values: dict[object, _Target] = defaultdict(_Target)
    users = defaultdict(list)
    for template in without_empty_lists(grammar).templates:
        intents[template.intent].templates[template] = None
        for fixed in template.fixed.items():
            values[fixed].templates[template] = None
        for blank in sorted(template.body.blanks, key=lambda blank: (blank.slot, blank.entries[0].key)):
            users[blank].append(template)
    for blank, templates in users.items():
        for entry in blank.entries:
            target = values[blank.slot, entry.key, None]
            target.templates |= dict.fromkeys(templates)
            target.entries[blank] = entry
            if isinstance(entry, Range):
                target.weight = min(entry.numbers.count, RANGE_WEIGHT)
            elif isinstance(entry, Wildcard):
                target.weight = WILDCARD_WEIGHT
    return intents, values


@dataclass
class _Drawing:
    """Holds the random choices and the words while one sentence is sampled."""

    grammar: Grammar
    target: _Target
    turn: int
    seed: int
    words: Words
    slots: dict[str, Value] = field(default_factory=dict)

    def sentence(self) -> Sentence:
        intents = list(dict.fromkeys(template.intent for template in self.target.templates))
        intent = intents[rendezvous([stable_hash(intent) for intent in intents], self.seed)]
        templates = [template for template in self.target.templates if template.intent == intent]
        template = templates[rendezvous([template.key for template in templates], self.seed)]
        pieces = list(self._expand(template.body, self.seed))
        rng = generator(self.seed, "skip word")
        if self.grammar.skip_words and rng.random() < SKIP_WORD_CHANCE:
            word = f" {one_of(self.grammar.skip_words, rng)} "
            pieces.insert(0 if rng.random() < 0.7 else len(pieces), Piece(word, word))
        return Sentence(tuple(pieces), Meaning(intent, template.fixed | self.slots), self.seed)

    def _expand(self, node: Node, draw: int) -> Iterator[Piece]:
        if isinstance(node, Text):
            yield Piece(node.text, node.text)
        elif isinstance(node, Blank):
            yield self._fill(node, draw)
        elif isinstance(node, Choice):
            items = [item for item in node.items if not item.blanks.isdisjoint(self.target.entries)]
            items = items or list(node.items)
            yield from self._expand(items[rendezvous([item.key for item in items], draw)], stable_hash(draw))
        else:
            order = list(range(len(node.items)))
            if isinstance(node, Permutation):
                generator(draw).shuffle(order)
            for index in order:
                yield from self._expand(node.items[index], stable_hash(draw, index))

    def _fill(self, blank: Blank, draw: int) -> Piece:
        wanted = self.target.entries.get(blank)
        entry = wanted or blank.entries[rendezvous(blank.entry_keys, draw)]
        if isinstance(entry, Entry):
            self.slots[blank.slot] = entry.value
            text = "".join(piece.written for piece in self._expand(entry.spoken, stable_hash(draw)))
            return Piece(text, text, blank)
        if isinstance(entry, Wildcard):
            rng = generator(draw, "free text")
            self.slots[blank.slot] = text = self.words(one_of([1, 1, 2, 2, 3, 5], rng), rng)
            return Piece(text, text, blank)
        numbers = entry.numbers
        in_turn = wanted is not None and numbers.count <= 3 * RANGE_WEIGHT
        index = self.turn % numbers.count if in_turn else _number_index(numbers, draw)
        self.slots[blank.slot] = numbers.value(index)
        forms = spoken_forms(numbers.spoken(index), self.grammar.language, entry.ordinal)
        return Piece(str(plain(numbers.spoken(index))), one_of(forms, generator(draw, "form")), blank)


def _number_index(numbers: Numbers, draw: int) -> int:
    """Favour short and round numbers: people say them most, and they have words of their own."""
    rng = generator(draw)
    small = rng.random() < 0.4
    index = int((numbers.count + 1) ** rng.random()) - 1 if small else int(rng.integers(numbers.count))
    if rng.random() < 0.3:
        rounded = round(numbers.spoken(index), -int(rng.integers(1, len(str(abs(numbers.stop))) + 1)))
        steps, rest = divmod(int(rounded) - numbers.start, numbers.step)
        if not rest and numbers.start <= rounded <= numbers.stop:
            return steps * numbers.parts_per_unit
    return index
