"""A grammar's lists: replacing their values, and choosing the words that a recogniser should expect."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from earwise.core.errors import SettingsError, choices
from earwise.core.labels import fold
from earwise.grammar import tree

Lists = Mapping[str, Iterable[Any]]  # by name: texts, numbers, or {"in": a template, "out": its value}


def with_lists(grammar: tree.Grammar, lists: Lists) -> tree.Grammar:
    """A value that a list already has stays in the same sentences, so a lamp does not become a lock."""
    from earwise.grammar.syntaxes.home_assistant import entries_of  # A model starts sooner without hassil.

    if not isinstance(lists, Mapping):
        raise SettingsError("Lists are given by name, as in {'contact': ['Ann', 'Bo']}.")
    known, entries = _by_list(grammar), {}
    for name, values in lists.items():
        if name not in known:
            raise SettingsError(f"The model has no list '{name}'. {choices(str(name), known)}")
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise SettingsError(f"The list '{name}' must be a list of values, such as ['Ann', 'Bo'].")
        if len(given := list(values)) > tree.MAX_TARGETS:
            raise SettingsError(f"The list '{name}' is over the limit of {tree.MAX_TARGETS:,} values.")
        entries[name] = entries_of(name, given)
    earlier = {name: set().union(*map(_values, known[name])) for name in entries}

    def refilled(blank: tree.Blank) -> tree.Blank:
        if blank.list_name not in entries:
            return blank
        barred = earlier[blank.list_name] - _values(blank)
        return replace(
            blank, entries=tuple(e for e in entries[blank.list_name] if fold(e.value) not in barred)
        )

    return tree.with_blanks(grammar, refilled)


def word_groups(grammar: tree.Grammar) -> Iterator[list[str]]:
    """The words of the sentences themselves, and then those of each list, the shortest list first.

    A home gives only its names. Its other words are common ones, and so many that they mislead Whisper.
    """
    by_list = _by_list(grammar)
    if grammar.is_home:
        by_list = {name: by_list[name] for name in tree.HOME_LISTS if name in by_list}
    else:
        yield tree.written_words(tree.nodes(grammar.bodies, in_lists=False))
    yield from sorted((tree.written_words(tree.nodes(blanks)) for blanks in by_list.values()), key=len)


def _by_list(grammar: tree.Grammar) -> dict[str, list[tree.Blank]]:
    blanks = defaultdict(list)
    for blank in grammar.blanks:
        blanks[blank.list_name].append(blank)
    return blanks


def _values(blank: tree.Blank) -> set[str]:
    return {fold(entry.value) for entry in blank.entries if isinstance(entry, tree.Entry)}
