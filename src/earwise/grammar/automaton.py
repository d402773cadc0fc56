"""A grammar as an automaton over characters, built only as far as it is walked.

A state is a set of alternatives, each a head (what comes next) and the state that follows it. A list that
many sentences share is therefore one head, and is walked once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from earwise.core.labels import Value
from earwise.grammar import tree
from earwise.grammar.spelling import SEPARATORS, alternatives, number_spellings

STATES_KEPT = 50_000


class Fill(NamedTuple):
    """Marks the end of the words that give a slot its value."""

    slot: str
    value: Value


@dataclass(frozen=True)
class FreeText:
    slot: str


@dataclass(frozen=True)
class _AnyOrder:
    items: tuple[tree.Node, ...]


Mark = Fill | tree.Template  # A template marks its own end.
Head = tree.Node | Mark | FreeText | _AnyOrder | str  # A string is the characters left of a text.
State = frozenset[tuple[Head, "State"]]
FINAL: State = frozenset()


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
        self._skipped = tree.Choice(tuple(tree.Text(f" {word} ") for word in ["", *grammar.skip_words]))
        self._moves = lru_cache(STATES_KEPT)(self._find_moves)
        self._pieces = cache(self._find_pieces)
        self._fillers = cache(self._find_fillers)
        self.closure = lru_cache(STATES_KEPT)(self._closure)
        self.advance = lru_cache(STATES_KEPT)(self._advance)
        self.intents = lru_cache(STATES_KEPT)(self._intents)

    def start(self, intents: Collection[str] | None = None) -> Place:
        sentences = frozenset(
            (template.body, _chain([self._skipped, template], FINAL))
            for template in self.grammar.templates
            if intents is None or template.intent in intents
        )
        # With no sentence, the state must not be the final one.
        return Place(
            frozenset([(self._skipped, sentences)] if sentences else [(tree.Choice(()), FINAL)]), True
        )

    def wildcards(self, state: State) -> dict[str, State]:
        """For each slot whose free text can start here, the state after that text."""
        return self._moves(state).by_wildcard

    def takes_digits(self, place: Place) -> bool:
        reached = (self._moves(step.place.state) for step in self.closure(place))
        return any(character.isdigit() for moves in reached for character in moves.by_character)

    def words(self, place: Place) -> Iterator[str]:
        """The words that can come next. Numbers in digits are no words."""
        todo = [("", step.place.state) for step in self.closure(place)]
        for word, state in todo:
            moves = self._moves(state)
            if word and " " in moves.by_character:
                yield word
            todo += [(word, following) for following in moves.by_mark.values() if word]
            todo += [
                (word + character, following)
                for character, following in moves.by_character.items()
                if not character.isdigit() and character not in " .,-"
            ]

    def _advance(self, place: Place, characters: str) -> list[Step]:
        """Every way to read the characters. A space among them must be a space of the grammar."""
        steps, previous = [Step((), place)], ""
        for character in characters:
            following: list[Step] = []
            for marks, here, joined in steps:
                for passed, (state, is_between), _ in self.closure(here):
                    if character == " " and is_between:
                        following.append(Step(marks + passed, Place(state, True), joined))
                    elif character != " " and (after := self._moves(state).by_character.get(character)):
                        joins = is_between and previous.isdigit() and character.isdigit()
                        following.append(Step(marks + passed, Place(after, False), joined + joins))
            steps, previous = list(dict.fromkeys(following)), character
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
        found = (
            [head.intent] if isinstance(head, tree.Template) else self.intents(tail) for head, tail in state
        )
        return frozenset().union(*found)

    def _find_moves(self, state: State) -> _Moves:
        moves: list[dict[Any, list[tuple[Head, State]]]] = [defaultdict(list) for _ in _Moves._fields]
        by_character, by_mark, by_wildcard = moves
        todo, seen = state, FINAL
        while todo:
            seen |= todo
            opened: list[tuple[Head, State]] = []
            for head, tail in todo:
                if isinstance(head, str) and head:
                    by_character[head[0]].append((head[1:], tail))
                elif isinstance(head, Fill | tree.Template):
                    by_mark[head] += tail
                elif isinstance(head, FreeText):
                    by_wildcard[head.slot] += tail
                else:
                    opened += self._opened(head, tail)
            todo = _merged(opened) - seen
        return _Moves(*({key: _merged(following) for key, following in kind.items()} for kind in moves))

    def _opened(self, head: Head, tail: State) -> Iterable[tuple[Head, State]]:
        """The alternatives that a head stands for, one level down."""
        if isinstance(head, tree.Choice):
            return [(item, tail) for item in head.items]
        if isinstance(head, tree.Permutation | _AnyOrder) and head.items:
            rests = (_AnyOrder(head.items[:n] + head.items[n + 1 :]) for n in range(len(head.items)))
            return [(item, _chain([" ", rest], tail)) for item, rest in zip(head.items, rests, strict=True)]
        if isinstance(head, tree.Text | tree.Sequence):
            for piece in reversed(self._pieces(head)):
                tail = frozenset((option, tail) for option in piece)
            return tail
        if isinstance(head, tree.Blank):
            return [(first, _chain(rest, tail)) for first, *rest in self._fillers(head)]
        return tail

    def _find_pieces(self, node: tree.Text | tree.Sequence) -> list[list[Head]]:
        """What comes in turn, each with its alternatives. Texts are joined, so that "twenty one" is seen whole."""
        pieces: list[list[Head]] = []
        for is_text, items in groupby(_flattened(node), lambda item: isinstance(item, tree.Text)):
            if is_text:
                text = "".join(item.text for item in items if isinstance(item, tree.Text))
                pieces += [list(options) for options in alternatives(text, self.grammar.language)]
            else:
                pieces += [[item] for item in items]
        return pieces

    def _find_fillers(self, blank: tree.Blank) -> list[list[Head]]:
        fillers: list[list[Head]] = []
        for entry in blank.entries:
            if isinstance(entry, tree.Entry):
                fillers.append([entry.spoken, Fill(blank.slot, entry.value)])
            elif isinstance(entry, tree.Wildcard):
                fillers.append([" ", FreeText(blank.slot), " "])
            else:
                fillers += [
                    [spelling, Fill(blank.slot, entry.numbers.value(index))]
                    for index in range(entry.numbers.count)
                    for spelling in number_spellings(
                        entry.numbers.spoken(index), self.grammar.language, entry.ordinal
                    )
                ]
        return fillers


def _flattened(node: tree.Node) -> Iterator[tree.Node]:
    if isinstance(node, tree.Sequence) or (isinstance(node, tree.Choice) and len(node.items) == 1):
        for item in node.items:
            yield from _flattened(item)
    else:
        yield node


def _chain(heads: list[Head], tail: State) -> State:
    for head in reversed(heads):
        tail = frozenset([(head, tail)])
    return tail


def _merged(alternatives: Iterable[tuple[Head, State]]) -> State:
    """Alternatives with one head become one."""
    tails = defaultdict(list)
    for head, tail in alternatives:
        tails[head].append(tail)
    return frozenset(
        (head, FINAL.union(*states) if states[1:] else states[0]) for head, states in tails.items()
    )
