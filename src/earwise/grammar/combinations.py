"""The combinations of slot values that a grammar or a set of recordings allows, as a schema."""

from collections import defaultdict
from functools import reduce

from earwise.core.errors import SourceError
from earwise.core.labels import FREE_TEXT, Meaning, Numbers, Value, distinct, fold, plain
from earwise.grammar.schema import Schema, Slot
from earwise.grammar.tree import Blank, Choice, Entry, Filler, Grammar, Node, Template, Text, Wildcard

MAX_COMBINATIONS = 20_000
MAX_SLOTS = 64
MANY_NUMBERS = 20  # Recordings with more whole numbers than this in a slot learn them by their digits.

Option = Value | Numbers | None
# Each named slot takes any of its options, whatever the others take. A slot that is not named is absent.
Combination = dict[str, frozenset[Option]]

ONLY_ABSENT: frozenset[Option] = frozenset([None])


def of_grammar(grammar: Grammar) -> list[tuple[str, Combination]]:
    by_intent: dict[str, list[Combination]] = defaultdict(list)
    done: dict[Node, list[Combination]] = {}
    for template in grammar.templates:
        by_intent[template.intent] += of_placed_template(template, done)
    return [(intent, merged) for intent, found in by_intent.items() for merged in _merge(found)]


def of_placed_template(template: Template, done: dict[Node, list[Combination]]) -> list[Combination]:
    """As `of_template`, with errors that say where the user wrote the template."""
    try:
        return of_template(template, done)
    except ValueError as error:
        raise SourceError(f"{template.place}: {error}.") from None


def of_template(template: Template, done: dict[Node, list[Combination]]) -> list[Combination]:
    """The combinations that a template allows. `done` caches those of nodes that templates share."""

    def allowed(node: Node) -> list[Combination]:
        if node not in done:
            done[node] = find(node)
        return done[node]

    def find(node: Node) -> list[Combination]:
        if isinstance(node, Text):
            return [{}]
        if isinstance(node, Blank):
            return [{node.slot: frozenset(map(_option, node.entries))}] if node.entries else []
        if isinstance(node, Choice):
            return _merge([combination for item in node.items for combination in allowed(item)])
        return reduce(_product, map(allowed, node.items), [{}])

    return [_with_fixed(found, template) for found in allowed(template.body)]


def of_recordings(meanings: list[Meaning]) -> list[tuple[str, Combination]]:
    """An intent takes the slots that it was recorded with, each with any value that the slot has had."""
    options: dict[str, set[Option]] = defaultdict(set)
    by_intent = defaultdict(list)
    for meaning in meanings:
        by_intent[meaning.intent].append(meaning.slots)
        for name, value in meaning.slots.items():
            options[name].add(value)
    for name, values in options.items():
        whole = [value for value in values if type(value) is int]
        if len(whole) > MANY_NUMBERS and max(whole) - min(whole) < 10_000:
            options[name] = values - set(whole) | {Numbers(start=min(whole), stop=max(whole))}
    return [
        (
            intent,
            {
                name: frozenset(values if all(name in slots for slots in rows) else values | {None})
                for name, values in options.items()
                if any(name in slots for slots in rows)
            },
        )
        for intent, rows in by_intent.items()
    ]


def exactly(meaning: Meaning) -> tuple[str, Combination]:
    return meaning.intent, {name: frozenset([value]) for name, value in meaning.slots.items()}


def schema(allowed: list[tuple[str, Combination]]) -> Schema:
    """Give each option an index. Labels that differ only in case or spacing keep their first spelling."""
    names = distinct(name for _, combination in allowed for name in combination)
    if len(names) > MAX_SLOTS:
        raise SourceError(f"There are {len(names)} slots, and the limit is {MAX_SLOTS}.")
    rows = []
    for intent, combination in allowed:
        by_name = {fold(name): options for name, options in combination.items()}
        rows.append([frozenset([intent]), *(by_name.get(fold(name), ONLY_ABSENT) for name in names)])
    if not rows:  # Every sentence uses a list that is still empty.
        return Schema(slots=[Slot(name="intent")], combinations=[])
    slots, columns = [], []
    for name, column in zip(["intent", *names], zip(*rows, strict=True), strict=True):
        options = [option for cell in dict.fromkeys(column) for option in sorted(cell, key=str)]
        values = distinct(plain(o) for o in options if o is not None and not isinstance(o, Numbers))
        ranges = list(dict.fromkeys(option for option in options if isinstance(option, Numbers)))
        index = {_key(option): position for position, option in enumerate([None, *values, *ranges])}
        slots.append(Slot(name=name, values=values, ranges=ranges))
        columns.append([sorted({index[_key(option)] for option in cell}) for cell in column])
    return Schema(slots=slots, combinations=[list(row) for row in zip(*columns, strict=True)])


def _option(filler: Filler) -> Option:
    if isinstance(filler, Wildcard):
        return FREE_TEXT
    return filler.value if isinstance(filler, Entry) else filler.numbers


def _key(option: Option) -> object:
    return option if option is None or isinstance(option, Numbers) else fold(option)


def _with_fixed(combination: Combination, template: Template) -> Combination:
    filled = dict(combination)
    for name, value in template.fixed.items():
        options = filled.get(name, ONLY_ABSENT)
        if None in options:
            filled[name] = options - {None} | {value}
    return filled


def _product(left: list[Combination], right: list[Combination]) -> list[Combination]:
    if len(left) * len(right) > MAX_COMBINATIONS:
        raise ValueError(f"its slots combine in more than {MAX_COMBINATIONS:,} patterns; split the sentence")
    if twice := set().union(*left) & set().union(*right):
        raise ValueError(f"it can fill the slot '{min(twice)}' twice; give each place a slot name of its own")
    return [first | second for first in left for second in right]


def _merge(combinations: list[Combination]) -> list[Combination]:
    """Join combinations that differ in one slot only, so that optional slots do not multiply."""
    for name in dict.fromkeys(name for combination in combinations for name in combination):
        joined: dict[frozenset[tuple[str, frozenset[Option]]], Combination] = {}
        for combination in combinations:
            rest = frozenset(item for item in combination.items() if item[0] != name)
            if (twin := joined.get(rest)) is None:
                joined[rest] = dict(combination)
            elif name in twin or name in combination:
                twin[name] = twin.get(name, ONLY_ABSENT) | combination.get(name, ONLY_ABSENT)
        combinations = list(joined.values())
    return combinations[:1] if not any(combinations) else combinations
