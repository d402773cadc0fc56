"""A grammar as an automaton over letters, built only as far as it is walked."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel

from earwise.core.labels import Value, letters

STATES_KEPT = 50_000


class Part(BaseModel, frozen=True):
    """A node of a grammar. `items` are the positions of earlier parts."""

    kind: Literal["text", "sequence", "permutation", "choice", "value", "end"]
    text: str = ""
    items: tuple[int, ...] = ()
    # For "value", what the words before it fill. For "end", the intent and the sentence's fixed slots.
    fills: tuple[tuple[int, Value], ...] = ()


# What may come next: alternatives, each a head and the state that follows it. A head is a part's position,
# the letters left of a text, or the items left of a permutation.
Head = int | str | tuple[int, ...]
State = frozenset[tuple[Head, "State"]]
DONE: State = frozenset()
Tokens = tuple[int, ...]
Place = tuple[State, Tokens]  # where a word began, and its tokens so far
Way = tuple[tuple[int, ...], Place]  # the "value" and "end" parts that were passed, and the place reached


class Speller:
    """The last part is the whole grammar. Spaces, case and punctuation in it are ignored.

    `words` gives, for a word's letters, the tokens of each way to write it.
    """

    def __init__(
        self, parts: list[Part], words: dict[str, list[Tokens]], spell: Callable[[str], str] = letters
    ) -> None:
        self._parts, self._words, self._spell = parts, words, spell
        self._beginnings = {word[: end + 1] for word in words for end in range(len(word))}
        self._moves = lru_cache(STATES_KEPT)(self._find_moves)
        self._ways = lru_cache(STATES_KEPT)(self._find_ways)
        self.starts = list(self._past_marks((), frozenset([(len(parts) - 1, DONE)])))

    def onward(self, place: Place) -> dict[int, list[Way]]:
        """The tokens that may come next, and where each leads."""
        return self._ways(place[0]).get(place[1], {})

    def read(self, text: str) -> set[tuple[int, ...]]:
        """For each way to spell the text, the "value" and "end" parts that it passes."""
        ways = set(self.starts)
        for letter in self._spell(text):
            steps = ((marks, self._moves(state)[0].get(letter)) for marks, (state, _) in ways)
            ways = {way for marks, state in steps if state for way in self._past_marks(marks, state)}
        return {marks for marks, (state, _) in ways if state == DONE}

    def _find_ways(self, state: State) -> dict[Tokens, dict[int, list[Way]]]:
        found: dict[Tokens, dict[int, list[Way]]] = {}
        for word, ways in self._next_words(state):
            for tokens in self._words[word]:
                for count, token in enumerate(tokens, start=1):
                    own = found.setdefault(tokens[: count - 1], {}).setdefault(token, [])
                    more = ways if count == len(tokens) else [((), (state, tokens[:count]))]
                    own += [way for way in more if way not in own]
        return found

    def _next_words(self, state: State) -> Iterator[tuple[str, list[Way]]]:
        todo: list[tuple[str, Way]] = [("", ((), (state, ())))]
        for spelled, (marks, (own, _)) in todo:
            for letter, following in self._moves(own)[0].items():
                if (longer := spelled + letter) in self._beginnings:
                    ways = list(self._past_marks(marks, following))
                    todo += [(longer, way) for way in ways]
                    if longer in self._words:
                        yield longer, ways

    def _past_marks(self, marks: tuple[int, ...], state: State) -> Iterator[Way]:
        by_letter, by_mark = self._moves(state)
        if by_letter or state == DONE:
            yield marks, (state, ())
        for mark, following in by_mark.items():
            yield from self._past_marks((*marks, mark), following)

    def _find_moves(self, state: State) -> tuple[dict[str, State], dict[int, State]]:
        """Where each letter leads, and where each "value" or "end" that can be passed here does."""
        by_letter: dict[str, set[tuple[Head, State]]] = defaultdict(set)
        by_mark: dict[int, set[tuple[Head, State]]] = defaultdict(set)
        todo, seen = _merged(state), DONE
        while todo:
            seen |= todo
            found: list[tuple[Head, State]] = []
            for head, tail in todo:
                if isinstance(head, str) and head:
                    by_letter[head[0]].add((head[1:], tail))
                elif isinstance(head, int) and self._parts[head].fills:
                    by_mark[head] |= tail
                else:
                    found += self._opened(head, tail)
            todo = _merged(found) - seen
        return (
            {letter: _merged(ways) for letter, ways in by_letter.items()},
            {mark: _merged(ways) for mark, ways in by_mark.items()},
        )

    def _opened(self, head: Head, tail: State) -> Iterable[tuple[Head, State]]:
        if isinstance(head, tuple) and head:
            return [(item, frozenset([(head[:n] + head[n + 1 :], tail)])) for n, item in enumerate(head)]
        if not isinstance(head, int):
            return tail
        part = self._parts[head]
        if part.kind == "choice":
            return [(item, tail) for item in part.items]
        if part.kind == "sequence":
            for item in reversed(part.items):
                tail = frozenset([(item, tail)])
            return tail
        return [(self._spell(part.text) if part.kind == "text" else part.items, tail)]


def _merged(ways: Iterable[tuple[Head, State]]) -> State:
    """Alternatives with one head become one, so a list that many sentences share is walked once."""
    tails = defaultdict(list)
    for head, tail in ways:
        tails[head].append(tail)
    return frozenset((head, DONE.union(*own) if own[1:] else own[0]) for head, own in tails.items())
