"""The compiled form of a grammar, whatever its syntax. A rule that is used twice is one shared node."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from earwise.core.labels import Numbers, Value, distinct, letters
from earwise.core.seeding import stable_hash

MAX_DEPTH = 100  # brackets and rules inside each other
MAX_NUMBERS = 100_000  # in one range
MAX_SENTENCE_CHARACTERS = 1_000
MAX_TARGETS = 20_000  # intents and values
MAX_PERMUTED = 8
DEFAULT_RESPONSE = "default"
HOME_LISTS = {"name": "devices", "area": "areas", "floor": "floors"}  # each with its key in a home file

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")


@dataclass(frozen=True, eq=False)
class Text:
    text: str

    @cached_property
    def key(self) -> int:
        return stable_hash(self.text)

    @property
    def blanks(self) -> frozenset[Blank]:
        return frozenset()

    @property
    def longest(self) -> int:
        return len(self.text)

    @property
    def can_be_empty(self) -> bool:
        return not letters(self.text)


@dataclass(frozen=True, eq=False)
class Group:
    items: tuple[Node, ...]

    @cached_property
    def key(self) -> int:
        """Names the node by its content. The lists behind its blanks play no part."""
        return stable_hash(type(self).__name__, [item.key for item in self.items])

    @cached_property
    def blanks(self) -> frozenset[Blank]:
        return frozenset().union(*(item.blanks for item in self.items))

    @cached_property
    def longest(self) -> int:
        """An upper bound on the characters of a sentence."""
        lengths = [max(item.longest, 1) for item in self.items]
        return max(lengths) if isinstance(self, Choice) else sum(lengths)

    @cached_property
    def can_be_empty(self) -> bool:
        return (any if isinstance(self, Choice) else all)(item.can_be_empty for item in self.items)


class Sequence(Group):
    """Every item, in order."""


class Permutation(Group):
    """Every item, in any order."""


class Choice(Group):
    """One of the items."""


@dataclass(frozen=True, eq=False)
class Entry:
    """A listed value and the ways to say it."""

    value: Value
    spoken: Node

    @cached_property
    def key(self) -> int:
        return stable_hash(self.value, self.spoken.key)


@dataclass(frozen=True, eq=False)
class Range:
    numbers: Numbers
    ordinal: bool = False

    @cached_property
    def key(self) -> int:
        return stable_hash(self.numbers, self.ordinal)


@dataclass(frozen=True)
class Wildcard:
    """Any words. They become the slot's value."""

    key = stable_hash("wildcard")


Filler = Entry | Range | Wildcard


@dataclass(frozen=True, eq=False)
class Blank:
    """A place in a sentence that fills a slot from a list. While the list is empty, nothing can fill it."""

    slot: str
    entries: tuple[Filler, ...]
    list_name: str

    @cached_property
    def key(self) -> int:
        return stable_hash("blank", self.slot)

    @cached_property
    def entry_keys(self) -> np.ndarray:
        return np.array([entry.key for entry in self.entries], np.uint64)

    @property
    def blanks(self) -> frozenset[Blank]:
        return frozenset([self])

    @cached_property
    def longest(self) -> int:
        return max(
            (entry.spoken.longest if isinstance(entry, Entry) else 10 for entry in self.entries), default=0
        )

    @cached_property
    def can_be_empty(self) -> bool:
        return any(isinstance(entry, Entry) and entry.spoken.can_be_empty for entry in self.entries)


Node = Text | Group | Blank


@dataclass(frozen=True, eq=False)
class Template:
    intent: str
    body: Node
    place: str  # where the user wrote it, for messages
    fixed: dict[str, Value] = field(default_factory=dict)  # for the slots that the sentence leaves empty
    response: str = DEFAULT_RESPONSE  # the key of Home Assistant's answer
    is_paraphrase: bool = False  # It is understood, but never written: Home Assistant would not know it.

    @cached_property
    def key(self) -> int:
        return stable_hash(self.intent, self.body.key, self.fixed)


@dataclass(frozen=True, eq=False)
class Grammar:
    language: str
    templates: tuple[Template, ...]
    skip_words: tuple[str, ...] = ()  # such as "please": allowed before, in and after any command
    is_home: bool = False  # Then a sentence with several meanings has the one that Home Assistant gives it.

    @property
    def bodies(self) -> list[Node]:
        return [template.body for template in self.templates]

    @cached_property
    def intents(self) -> list[str]:
        return distinct(template.intent for template in self.templates)

    @cached_property
    def blanks(self) -> list[Blank]:
        return [node for node in nodes(self.bodies, in_lists=False) if isinstance(node, Blank)]

    @cached_property
    def slots(self) -> list[str]:
        fixed = (name for template in self.templates for name in template.fixed)
        return distinct([*(blank.slot for blank in self.blanks), *fixed])


def optional(node: Node) -> Choice:
    return Choice((node, Text("")))


def nodes(roots: Iterable[Node], in_lists: bool = True) -> list[Node]:
    """Each node once, and after all that it contains. `in_lists` includes the ways to say listed values."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for child in children(node) if in_lists or not isinstance(node, Blank) else ():
                visit(child)
            found[node] = None

    for root in roots:
        visit(root)
    return list(found)


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Blank):
        return tuple(entry.spoken for entry in node.entries if isinstance(entry, Entry))
    return node.items if isinstance(node, Group) else ()


def written_words(roots: Iterable[Node]) -> list[str]:
    """The words of these nodes' own texts, as they are written there."""
    texts = (node.text for node in roots if isinstance(node, Text))
    return list(dict.fromkeys(word for text in texts for word in _WORD.findall(text)))


def with_blanks(grammar: Grammar, replacement: Callable[[Blank], Blank | None]) -> Grammar:
    """The grammar with each blank replaced. Whatever needs a blank that is replaced by None is dropped."""

    @cache
    def rewritten(node: Node) -> Node | None:
        if isinstance(node, Blank):
            return replacement(node)
        if not isinstance(node, Group) or not node.blanks:
            return node
        items = tuple(filter(None, map(rewritten, node.items)))
        is_possible = items if isinstance(node, Choice) else len(items) == len(node.items)
        return type(node)(items) if is_possible else None

    bodies = ((template, rewritten(template.body)) for template in grammar.templates)
    return replace(
        grammar, templates=tuple(replace(template, body=body) for template, body in bodies if body)
    )


def without_empty_lists(grammar: Grammar) -> Grammar:
    return with_blanks(grammar, lambda blank: blank if blank.entries else None)
