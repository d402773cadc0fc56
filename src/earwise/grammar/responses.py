"""Makes a template's response part of its meaning, where the intent and slots do not determine it."""

import itertools
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from earwise.core.labels import RESPONSE_SLOT, Meaning, Numbers, fold
from earwise.grammar import combinations
from earwise.grammar.combinations import ONLY_ABSENT, Combination, Option
from earwise.grammar.tree import Node, Template

_Values = dict[str, frozenset[str | None]]  # a combination with its names and values folded


def with_response_slots(templates: list[Template]) -> list[Template]:
    """Add a fixed response slot to templates that share a meaning but differ in their response.

    Any template that shares a meaning with those gets it too, so no meaning occurs with and without it.
    """
    by_intent = defaultdict(list)
    for template in templates:
        by_intent[fold(template.intent)].append(template)
    marked: set[Template] = set()
    for siblings in by_intent.values():
        if len({template.response for template in siblings}) > 1:
            groups = _groups_that_share_meanings(siblings)
            marked.update(*(group for group in groups if len({t.response for t in group}) > 1))
    return [
        replace(template, fixed=template.fixed | {RESPONSE_SLOT: template.response})
        if template in marked
        else template
        for template in templates
    ]


def possible(allowed: list[tuple[str, Combination]], meaning: Meaning) -> list[str]:
    """The values that the response slot can have beside the meaning's other slots."""
    wanted = combinations.exactly(meaning.with_response(None))[1]
    found = {
        str(response)
        for intent, combination in allowed
        if fold(intent) == fold(meaning.intent) and RESPONSE_SLOT in combination
        if _overlap(_folded(combination), _folded(wanted | {RESPONSE_SLOT: combination[RESPONSE_SLOT]}))
        for response in combination[RESPONSE_SLOT] - ONLY_ABSENT
    }
    return sorted(found)


def _groups_that_share_meanings(templates: list[Template]) -> set[frozenset[Template]]:
    done: dict[Node, list[Combination]] = {}
    users = defaultdict(set)  # Many templates are other wordings of the same combinations.
    for template in templates:
        for combination in combinations.of_placed_template(template, done):
            users[frozenset(_folded(combination).items())].add(template)
    allowed = [(dict(combination), group) for combination, group in users.items()]
    groups = {template: frozenset([template]) for template in templates}
    for (first, some), (second, others) in itertools.combinations_with_replacement(allowed, 2):
        if _overlap(first, second):
            joined = frozenset[Template]().union(*{groups[template] for template in some | others})
            groups |= dict.fromkeys(joined, joined)
    return set(groups.values())


def _folded(combination: Combination) -> _Values:
    return {fold(name): _values(options) for name, options in combination.items()}


def _overlap(first: _Values, second: _Values) -> bool:
    """Whether some meaning fits both."""
    return not any(
        first.get(name, ONLY_ABSENT).isdisjoint(second.get(name, ONLY_ABSENT)) for name in first | second
    )


@lru_cache(1_024)
def _values(options: frozenset[Option]) -> frozenset[str | None]:
    values: set[str | None] = set()
    for option in options:
        if isinstance(option, Numbers):
            values.update(fold(option.value(index)) for index in range(option.count))
        else:
            values.add(None if option is None else fold(option))
    return frozenset(values)
