"""A grammar as an automaton over characters, built only as far as it is walked.

A state is a set of alternatives, each a head (what comes next) and the state that follows it. A list that
many sentences share is therefore one head, and is walked once.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from earwise.core.labels import Value
from earwise.grammar import tree
from earwise.grammar.spelling import (
    SEPARATORS,
    alternatives,
    number_spellings,
    remainder_spellings,
    thousands_spellings,
)

STATES_KEPT = 50_000
SPELLED_WHOLE_UNDER = 2_000  # A larger number is spelled as its thousands and then the remainder.
IN_HUNDREDS_UNDER = 10_000  # as in "twenty-five hundred"

_WORD_CHARACTERS = re.compile(r"[^\d .,-]*")


class Fill(NamedTuple):
    """Marks the end of the words that give a slot its value."""

    slot: str
    value: Value


@dataclass(frozen=True)
class Skipped:
    """Marks the end of a skip word."""


@dataclass(frozen=True)
class FreeText:
    slot: str


@dataclass(frozen=True)
class _AnyOrder:
    items: tuple[tree.Node, ...]


@dataclass(frozen=True, eq=False)
class _Remainders:
    """What can follow the thousands of a number. It is spelled out only once those have been read."""

    slot: str
    entry: tree.Range
    indices: list[int]  # in the range
    in_digits: bool


Mark = Fill | Skipped | tree.Template  # A template marks its own end.
Head = (
    tree.Node | Mark | FreeText | _AnyOrder | _Remainders | str
)  # A string is the characters left of a text.
State = frozenset[tuple[Head, "State"]]
FINAL: State = frozenset()

_states_by_hash = WeakValueDictionary[int, State]()


class Place(NamedTuple):
    state: State
    is_between_words: bool


class Step(NamedTuple):
    marks: tuple[Mark, ...]  # that were passed
    place: Place
    joined_numbers: int = 0  # how often digits ran on from one number of the grammar into the next


class _Moves(NamedTuple):
    by_character: dict[str, State]
    by_mark: dict[Mark, State]
    by_wildcard: dict[str, State]  # by slot


class Automaton:
    """Safe to share between threads."""

    def __init__(self, grammar: tree.Grammar) -> None:
        self.grammar = grammar
        self._skip_word = tree.Choice(tuple(tree.Text(f"{word} ") for word in grammar.skip_words))
        self._skipping = lru_cache(STATES_KEPT)(self._find_skipping)
        self._moves = lru_cache(STATES_KEPT)(self._find_moves)
        self._pieces = cache(self._find_pieces)
        self._fillers = cache(self._find_fillers)
        self.closure = lru_cache(STATES_KEPT)(self._closure)
        self.advance = lru_cache(STATES_KEPT)(self._advance)
        self.intents = lru_cache(STATES_KEPT)(self._intents)
        self._word_endings = lru_cache(STATES_KEPT)(self._find_word_endings)

    def start(self, intents: Collection[str] | None = None) -> Place:
        sentences = frozenset(
            (template.body, self._with_skip_word(_chain([template], FINAL)))
            for template in self.grammar.templates
            if intents is None or template.intent in intents
        )
        # With no sentence, the state must not be the final one.
        return Place(self._with_skip_word(sentences) if sentences else _chain([tree.Choice(())], FINAL), True)

    def _with_skip_word(self, state: State) -> State:
        """At either end of a sentence, where free text may be next to it."""
        return _chain([" "], _interned(state | _chain([self._skip_word, Skipped()], state)))

    def wildcards(self, state: State) -> dict[str, State]:
        """For each slot whose free text can start here, the state after that text."""
        return self._moves(state).by_wildcard

    def takes_digits(self, place: Place) -> bool:
        reached = (self._moves(step.place.state) for step in self.closure(place))
        return any(character.isdigit() for moves in reached for character in moves.by_character)

    def words(self, place: Place) -> set[str]:
        """The words that can come next. Numbers in digits are no words."""
        places = (either for step in self.closure(place) for either in self._skipping(step.place))
        return set().union(*(self._word_endings(state) for state, _ in places)) - {""}

    def _find_skipping(self, place: Place) -> list[Place]:
        """The place, and between words also the one from which a skip word leads back to it.

        Free text that can end the sentence keeps such words, as in "play Please Please Me".
        """
        if not (self.grammar.skip_words and place.is_between_words):
            return [place]
        moves = self._moves(place.state)
        back: list[tuple[Head, State]] = [
            (character, after) for character, after in moves.by_character.items() if character != " "
        ]
        for slot, after in moves.by_wildcard.items():
            if all(step.place.state != FINAL for step in self.closure(Place(after, False))):
                back.append((FreeText(slot), after))
        if not back:
            return [place]
        return [place, Place(_chain([self._skip_word, Skipped()], _interned(frozenset(back))), True)]

    def _find_word_endings(self, state: State) -> set[str]:
        """The characters from here to the next space. It builds no state for each: a list may be long."""
        endings: set[str] = set()
        for head, tail in self._leaves(state):
            if isinstance(head, Fill):
                endings |= self._word_endings(tail)
            elif isinstance(head, str) and (word := _WORD_CHARACTERS.match(head)):
                if word[0] == head:
                    endings.update(head + ending for ending in self._word_endings(tail))
                elif head[word.end()] == " ":
                    endings.add(word[0])
        return endings

    def _advance(self, place: Place, characters: str, follows_digit: bool) -> list[Step]:
        """Every way to read the characters. A space among them must be a space of the grammar."""
        steps = [Step((), place)]
        for character in characters:
            following: list[Step] = []
            for marks, here, joined in steps:
                for passed, reached, _ in self.closure(here):
                    if character == " ":
                        following += [Step(marks + passed, reached, joined)] * reached.is_between_words
                        continue
                    for state, is_between in self._skipping(reached) if here.is_between_words else [reached]:
                        if after := self._moves(state).by_character.get(character):
                            joins = is_between and follows_digit and character.isdigit()
                            following.append(Step(marks + passed, Place(after, False), joined + joins))
            steps, follows_digit = list(dict.fromkeys(following)), character.isdigit()
        return steps

    def _closure(self, place: Place) -> list[Step]:
        """The places that marks and separators lead to, where a character, free text or the end can come."""
        todo, found = [Step((), place)], dict[Step, None]()
        for marks, (state, is_between), _ in todo:
            moves = self._moves(state)
            if state == FINAL or moves.by_wildcard or moves.by_character.keys() - {" "}:
                found[Step(marks, Place(state, is_between))] = None
            todo += [Step((*marks, mark), Place(after, is_between)) for mark, after in moves.by_mark.items()]
            for separator in SEPARATORS:
                if (after := moves.by_character.get(separator)) is not None:
                    todo.append(Step(marks, Place(after, is_between or separator == " ")))
        return list(found)

    def _intents(self, state: State) -> frozenset[str]:
        """Those that a sentence in this state can still turn out to have."""
        states, seen, found = [state], {id(state)}, set()
        for reached in states:  # A long sentence is too deep for recursion.
            for head, tail in reached:
                if isinstance(head, tree.Template):
                    found.add(head.intent)
                elif id(tail) not in seen:
                    seen.add(id(tail))
                    states.append(tail)
        return frozenset(found)

    def _find_moves(self, state: State) -> _Moves:
        moves: list[dict[Any, list[tuple[Head, State]]]] = [defaultdict(list) for _ in _Moves._fields]
        by_character, by_mark, by_wildcard = moves
        for head, tail in self._leaves(state):
            if isinstance(head, str):
                by_character[head[0]].append((head[1:], tail))
            elif isinstance(head, FreeText):
                by_wildcard[head.slot] += tail
            else:
                by_mark[head] += tail
        return _Moves(
            *({key: _interned(_merged(following)) for key, following in kind.items()} for kind in moves)
        )

    def _leaves(self, state: State) -> Iterator[tuple[str | Mark | FreeText, State]]:
        """The state's alternatives, opened until each starts with a character, a mark or free text."""
        todo, seen = state, set(state)
        while todo:
            opened: list[tuple[Head, State]] = []
            for head, tail in todo:
                if head and isinstance(head, (str, Fill, Skipped, tree.Template, FreeText)):
                    yield head, tail
                else:
                    opened += self._opened(head, tail)
            todo = _merged(opened) - seen
            seen |= todo

    def _opened(self, head: Head, tail: State) -> Iterable[tuple[Head, State]]:
        """The alternatives that a head stands for, one level down."""
        if isinstance(head, tree.Choice):
            return [(item, tail) for item in head.items]
        if isinstance(head, tree.Permutation | _AnyOrder) and head.items:
            rests = (_AnyOrder(head.items[:n] + head.items[n + 1 :]) for n in range(len(head.items)))
            return [(item, _chain([" ", rest], tail)) for item, rest in zip(head.items, rests, strict=True)]
        if isinstance(head, tree.Text | tree.Sequence):
            for piece in reversed(self._pieces(head)):
                tail = _interned(frozenset((option, tail) for option in piece))
            return tail
        if isinstance(head, tree.Blank | _Remainders):
            return [(first, _chain(rest, tail)) for first, *rest in self._fillers(head)]
        return tail

    def _find_pieces(self, node: tree.Text | tree.Sequence) -> list[list[Head]]:
        """The pieces in turn, with their alternatives. Texts are joined, to see "twenty one" whole."""
        pieces: list[list[Head]] = []
        for is_text, items in groupby(_flattened(node), lambda item: isinstance(item, tree.Text)):
            if is_text:
                text = "".join(item.text for item in items if isinstance(item, tree.Text))
                pieces += [list(options) for options in alternatives(text, self.grammar.language)]
            else:
                pieces += [[item] for item in items]
        return pieces

    def _find_fillers(self, blank: tree.Blank | _Remainders) -> list[list[Head]]:
        if isinstance(blank, _Remainders):
            return list(_remainder_fillers(blank, self.grammar.language))
        fillers: list[list[Head]] = []
        for entry in blank.entries:
            if isinstance(entry, tree.Entry):
                fillers.append([entry.spoken, Fill(blank.slot, entry.value)])
            elif isinstance(entry, tree.Wildcard):
                fillers.append([" ", FreeText(blank.slot), " "])
            else:
                fillers += _range_fillers(blank.slot, entry, self.grammar.language)
        return fillers


def _range_fillers(slot: str, entry: tree.Range, language: str) -> Iterator[list[Head]]:
    by_thousands = defaultdict(list)
    for index in range(entry.numbers.count):
        size = abs(number := entry.numbers.spoken(index))
        if size < SPELLED_WHOLE_UNDER or size % (100 if size < IN_HUNDREDS_UNDER else 1_000) == 0:
            fill = Fill(slot, entry.numbers.value(index))
            for spelling in number_spellings(number, language, entry.ordinal):
                yield [spelling, fill]
        else:
            by_thousands[int(number / 1_000) * 1_000].append(index)
    for thousands, indices in by_thousands.items():
        for in_digits in (True, False):
            remainders = _Remainders(slot, entry, indices, in_digits)
            for start in thousands_spellings(thousands, language, in_digits):
                yield [start, remainders]


def _remainder_fillers(remainders: _Remainders, language: str) -> Iterator[list[Head]]:
    entry = remainders.entry
    for index in remainders.indices:
        remainder = round(abs(entry.numbers.spoken(index)) % 1_000, 1)
        for spelling in remainder_spellings(remainder, language, entry.ordinal, remainders.in_digits):
            yield [spelling, Fill(remainders.slot, entry.numbers.value(index))]


def _flattened(node: tree.Node) -> Iterator[tree.Node]:
    if isinstance(node, tree.Sequence) or (isinstance(node, tree.Choice) and len(node.items) == 1):
        for item in node.items:
            yield from _flattened(item)
    else:
        yield node


def _interned(state: State) -> State:
    """Equal states become one object. To compare two copies would take a step for each path through them."""
    known = _states_by_hash.setdefault(hash(state), state)
    return known if known == state else state


def _chain(heads: list[Head], tail: State) -> State:
    for head in reversed(heads):
        tail = _interned(frozenset([(head, tail)]))
    return tail


def _merged(alternatives: Iterable[tuple[Head, State]]) -> State:
    """Alternatives with one head become one."""
    tails = defaultdict(list)
    for head, tail in alternatives:
        tails[head].append(tail)
    merged = (
        (head, _interned(FINAL.union(*states)) if states[1:] else states[0]) for head, states in tails.items()
    )
    return frozenset(merged)
