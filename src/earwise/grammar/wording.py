"""Writes a meaning as a sentence of the grammar, spelled as its template spells it."""

from collections.abc import Iterable, Iterator
from functools import cache

from earwise.core.labels import Value, fold, plain
from earwise.grammar import tree
from earwise.grammar.numbers import digit_forms
from earwise.grammar.spelling import SEPARATORS, alternatives, number_spellings, spell

# For each place in the heard text that a node can reach, and the slots that it fills on the way: a wording.
Wordings = dict[tuple[int, frozenset[str]], str]

_NO_SLOTS = frozenset[str]()


class Writer:
    """For one meaning. Given the text that was `heard`, it takes only the branches that the speaker took."""

    def __init__(self, grammar: tree.Grammar, slots: dict[str, Value], heard: str | None = None) -> None:
        """The names of the slots are folded."""
        self._grammar, self._slots = grammar, slots
        self._spelled = "" if heard is None else spell(f" {heard} ")
        self._heard = None if heard is None else _unspaced(self._spelled)
        self._skip_words = list(filter(None, (_unspaced(spell(word)) for word in grammar.skip_words)))
        self._wordings = cache(self._find_wordings)

    def sentences(self, templates: Iterable[tree.Template]) -> Iterator[str]:
        for template in templates:
            for (end, said), text in self._wordings(template.body, 0).items():
                fixed = {fold(name): fold(v) for name, v in template.fixed.items() if fold(name) not in said}
                unsaid = {name: fold(value) for name, value in self._slots.items() if name not in said}
                if fixed == unsaid and len(self._heard or "") in self._past_skip_words(end):
                    yield " ".join(text.split())

    def _find_wordings(self, node: tree.Node, start: int) -> Wordings:
        if isinstance(node, tree.Text):
            return {(end, _NO_SLOTS): node.text for end in self._after_text(node.text, start)}
        if isinstance(node, tree.Blank):
            return self._of_blank(node, start)
        if isinstance(node, tree.Choice):
            return self._best_of(self._wordings(item, start) for item in node.items)
        if isinstance(node, tree.Permutation):
            return self._in_any_order(node.items, start)
        found = {(start, _NO_SLOTS): ""}
        for item in node.items:
            found = self._best_of(
                _joined(said, text, self._wordings(item, end)) for (end, said), text in found.items()
            )
        return found

    def _in_any_order(self, items: tuple[tree.Node, ...], start: int) -> Wordings:
        if not items:
            return {(start, _NO_SLOTS): ""}
        return self._best_of(
            _joined(said, f"{text} ", self._in_any_order(items[:index] + items[index + 1 :], end))
            for index in range(1 if self._heard is None else len(items))
            for (end, said), text in self._wordings(items[index], start).items()
        )

    def _of_blank(self, blank: tree.Blank, start: int) -> Wordings:
        """Any entry with the value may have been said. The first is written, so an alias becomes the name."""
        if (slot := fold(blank.slot)) not in self._slots:
            return {}
        value = self._slots[slot]
        entries = [entry for entry in blank.entries if _has_value(entry, value)]
        found = [self._of_entry(entry, value, start) for entry in entries]
        if any(found[1:]):
            [usual] = Writer(self._grammar, {})._of_entry(entries[0], value, 0).values()
            found[1:] = [dict.fromkeys(wordings, usual) for wordings in found[1:]]
        return {(end, frozenset([slot])): text for (end, _), text in self._best_of(found).items()}

    def _of_entry(self, entry: tree.Filler, value: Value, start: int) -> Wordings:
        if isinstance(entry, tree.Entry):
            return self._wordings(entry.spoken, start)
        text, spellings = str(value), [spell(str(value))]
        if isinstance(entry, tree.Range) and (number := entry.numbers.spoken_for(value)) is not None:
            language = self._grammar.language
            text = digit_forms(number, language, ordinal=True)[-1] if entry.ordinal else str(plain(number))
            spellings = number_spellings(number, language, entry.ordinal)
        return {(end, _NO_SLOTS): text for end in self._after([spellings], start)}

    def _best_of(self, options: Iterable[Wordings]) -> Wordings:
        """Of wordings that do the same, the first that is spelled as it was heard, or else the first."""
        found: Wordings = {}
        for key, text in (item for option in options for item in option.items()):
            if key not in found or (self._was_heard(text) and not self._was_heard(found[key])):
                found[key] = text
        return found

    def _was_heard(self, text: str) -> bool:
        return self._heard is not None and spell(text) in self._spelled

    def _after_text(self, text: str, start: int) -> list[int]:
        if self._heard is None:
            return [start]
        pieces = alternatives(text, self._grammar.language)
        # A piece with one spelling may have several words, between which a skip word can come.
        parts = [[piece] if piece[1:] else [[word] for word in piece[0].split()] for piece in pieces]
        return self._after([piece for part in parts for piece in part], start)

    def _after(self, pieces: list[list[str]], start: int) -> list[int]:
        """Where the heard text can be after one spelling of each piece."""
        if self._heard is None:
            return [start]
        ends = [start]
        for piece in pieces:
            starts = {later for end in ends for later in self._past_skip_words(end)}
            spellings = set(map(_unspaced, piece))
            ends = sorted({at + len(s) for at in starts for s in spellings if self._heard.startswith(s, at)})
        return ends

    def _past_skip_words(self, start: int) -> list[int]:
        ends, heard = [start], self._heard or ""
        for end in ends:
            ends += {end + len(word) for word in self._skip_words if heard.startswith(word, end)} - {*ends}
        return ends


def _has_value(entry: tree.Filler, value: Value) -> bool:
    if isinstance(entry, tree.Entry):
        return fold(entry.value) == fold(value)
    return isinstance(entry, tree.Wildcard) or entry.numbers.spoken_for(value) is not None


def _joined(said: frozenset[str], text: str, following: Wordings) -> Wordings:
    return {(end, said | more): text + rest for (end, more), rest in following.items()}


def _unspaced(spelled: str) -> str:
    return spelled.translate(dict.fromkeys(map(ord, SEPARATORS)))
