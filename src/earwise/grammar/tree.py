"""The tree of a grammar. A rule that is used twice is one shared node, so nothing is ever written out."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from earwise.core.labels import Numbers, Value, letters
from earwise.core.seeding import stable_hash

MAX_DEPTH = 100  # brackets and rules inside each other
MAX_NUMBERS = 100_000  # in one range
MAX_SENTENCE_CHARACTERS = 1_000
MAX_TARGETS = 20_000  # intents and values
MAX_PERMUTED = 8
DEFAULT_RESPONSE = "default"


@dataclass(frozen=True, eq=False)
class Text:
    text: str

    @cached_property
    def key(self) -> int:
        return stable_hash(self.text)

    @property
    def blanks(self) -> frozenset["Blank"]:
        return frozenset()

    @property
    def longest(self) -> int:
        return len(self.text)

    @property
    def can_be_empty(self) -> bool:
        return not letters(self.text)


@dataclass(frozen=True, eq=False)
class Group:
    items: tuple["Node", ...]

    @cached_property
    def key(self) -> int:
        """Names the node by its content. The lists behind its blanks play no part."""
        return stable_hash(type(self).__name__, [item.key for item in self.items])

    @cached_property
    def blanks(self) -> frozenset["Blank"]:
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
    spoken: "Node"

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


@dataclass(frozen=True, eq=False)
class Blank:
    """A place in a sentence that fills a slot."""

    slot: str
    entries: tuple[Entry | Range, ...]

    @cached_property
    def key(self) -> int:
        return stable_hash("blank", self.slot)

    @cached_property
    def entry_keys(self) -> np.ndarray:
        return np.array([entry.key for entry in self.entries], np.uint64)

    @property
    def blanks(self) -> frozenset["Blank"]:
        return frozenset([self])

    @cached_property
    def longest(self) -> int:
        return max(entry.spoken.longest if isinstance(entry, Entry) else 10 for entry in self.entries)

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

    @cached_property
    def key(self) -> int:
        return stable_hash(self.intent, self.body.key, self.fixed)


@dataclass(frozen=True, eq=False)
class Grammar:
    language: str
    templates: tuple[Template, ...]
    skip_words: tuple[str, ...] = ()  # such as "please": allowed around any command
    is_home: bool = False  # Then a sentence with several meanings has the one that Home Assistant gives it.


def optional(node: Node) -> Choice:
    return Choice((node, Text("")))
