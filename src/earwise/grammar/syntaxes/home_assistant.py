"""Home Assistant's sentence templates: (a|b) is a choice, [a] is optional."""

import itertools
import logging
import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

import home_assistant_intents
from hassil import expression as syntax
from hassil.parse_expression import parse_sentence
from hassil.parser import ParseError
from hassil.util import check_excluded_context, check_required_context, is_template
from pydantic import Field, field_validator, model_validator

from earwise.core.documents import Record, validate
from earwise.core.errors import SettingsError, SourceError, choices
from earwise.core.labels import FROM_CONTEXT, Numbers, Value, plain
from earwise.grammar import combinations, tree

log = logging.getLogger(__name__)

MAX_SPELLINGS = 200
TEMPLATES_KEPT = 10_000
PARAPHRASE = "paraphrase"  # the metadata of a block whose sentences Home Assistant does not have


class _Item(Record):
    spoken: str = Field(alias="in", min_length=1)
    out: Any = None
    context: dict[str, Any] = {}
    metadata: Any = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_value(cls, data: Any) -> Any:
        if isinstance(data, bool):
            data = str(data).lower()
        if isinstance(data, list):  # YAML reads an unquoted "[the|a]" as a list. Report the missing quotes.
            return {"in": data}
        if isinstance(data, str | int | float):
            return {"in": data, "out": None if is_template(str(data)) else data}
        return data

    @field_validator("out")
    @classmethod
    def _check_value(cls, value: Any) -> Value:
        if not isinstance(value, Value):
            raise ValueError("a slot's value must be one text or one number")
        return plain(value.strip() if isinstance(value, str) else value)


class Name(_Item):
    """A value that is said as it is written, whatever brackets it has."""


class _Range(Record):
    start: int = Field(alias="from")
    stop: int = Field(alias="to")
    step: int = Field(1, gt=0)
    fractions: Literal["halves", "tenths"] | None = None
    multiplier: float = 1
    type: Any = None
    digits: Any = None
    words: Any = None
    words_language: Any = None


class _List(Record):
    values: list[_Item] = []
    range: _Range | None = None
    wildcard: bool = False


class _Block(Record):
    sentences: list[str] = Field(min_length=1)
    slots: dict[str, Any] = {}
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    requires_context: dict[str, Any] = {}
    excludes_context: dict[str, Any] = {}
    name_domains: list[str] | None = None
    inferred_domain: str | None = None
    response: str = ""
    metadata: Any = None
    required_keywords: Any = None
    settings: Any = None


class _Intent(Record):
    data: list[_Block] = Field(min_length=1)


class _File(Record):
    intents: dict[str, _Intent] = {}
    language: str | None = None
    lists: dict[str, _List] = {}
    expansion_rules: dict[str, str] = {}
    skip_words: list[str] = []
    settings: Any = None
    responses: Any = None


def read(
    documents: dict[Path, dict[str, Any]], borrowed: Collection[Path]
) -> tuple[dict[Path, list[tree.Template]], list[str], list[str]]:
    """The templates of each file, and the stated languages and skip words. Files share lists and rules.

    The user cannot mend the sentences of a `borrowed` file, so those that cannot be learned are skipped.
    """
    files = {path: validate(_File, document, path) for path, document in documents.items()}
    lists: dict[str, _List] = {}
    rules: dict[str, str] = {}
    for file in files.values():
        rules |= file.expansion_rules
        for name, found in file.lists.items():
            earlier = lists[name].values if name in lists else []
            lists[name] = found.model_copy(update={"values": earlier + found.values}) if earlier else found
    templates: dict[Path, list[tree.Template]] = {path: [] for path in files}
    skipped, shared = [], _Shared()
    for path, file in files.items():
        for intent, block in ((name, block) for name, found in file.intents.items() for block in found.data):
            compiler = _Compiler(
                block, lists | block.lists, rules | block.expansion_rules, shared, path in borrowed
            )
            for sentence in block.sentences:
                place = f"{path}: intent {intent}, sentence '{sentence}'"
                try:
                    templates[path] += compiler.templates(intent, sentence, place)
                except ValueError as error:
                    if path not in borrowed:
                        raise SourceError(f"{place}: {error}") from None
                    skipped.append(f"\n  {intent}: {sentence}  ({str(error).split('. ')[0].rstrip('.')})")
    if skipped:
        log.warning("%d sentences cannot be learned, and are skipped:%s", len(skipped), "".join(skipped))
    languages = [file.language for file in files.values() if file.language]
    return templates, languages, [word for file in files.values() for word in file.skip_words]


def entries_of(list_name: str, values: Iterable[Any]) -> list[tree.Entry]:
    """The list entries for values that a program gives. A string is literal text; only `in` is a template."""
    compiler, entries = _Compiler(_Block(sentences=[""]), {}, {}, _Shared(), is_borrowed=False), []
    for number, value in enumerate(values, start=1):
        place = f"The list '{list_name}', value {number}"
        if isinstance(value, dict):
            item = validate(_Item, value, place, SettingsError)
        else:
            item = validate(Name, {"in": str(value), "out": value}, place, SettingsError)
        try:
            entries += compiler.entries(list_name, item, depth=0)
        except ValueError as error:
            raise SettingsError(f"{place}: {error}") from None
        if entries[-1].spoken.can_be_empty or entries[-1].spoken.longest > tree.MAX_SENTENCE_CHARACTERS:
            raise SettingsError(
                f"{place}: it must have a word, and at most {tree.MAX_SENTENCE_CHARACTERS:,} characters."
            )
    return entries


class _Shared:
    """What blocks have in common. Equal nodes are one object, so that later steps handle each only once."""

    def __init__(self) -> None:
        self.text, self.range, self.entry = (
            cache(tree.Text),
            cache(tree.Range),
            lru_cache(None, True)(tree.Entry),
        )
        self.group, self.blank = cache(lambda kind, items: kind(items)), cache(tree.Blank)
        self.combinations: dict[tree.Node, list[combinations.Combination]] = {}


@lru_cache(TEMPLATES_KEPT)
def _parsed(template: str) -> syntax.Expression:
    """Blocks share their rules, and a file that is built again after an edit keeps most of its sentences."""
    _check_brackets(template)
    return parse_sentence(template).expression


class _Compiler:
    """Turns the sentences of one block into trees. None stands for what the block's context rules forbid."""

    def __init__(
        self,
        block: _Block,
        lists: dict[str, _List],
        rules: dict[str, str],
        shared: _Shared,
        is_borrowed: bool,
    ) -> None:
        self.block, self.lists, self.rules, self.is_borrowed = block, lists, rules, is_borrowed
        self.shared = shared
        self.done: dict[object, tree.Node | None] = {}
        self.open_rules: list[str] = []
        self.supplied: dict[tree.Blank, set[str]] = {}  # the context keys that a blank's values carry

    def templates(self, intent: str, sentence: str, place: str) -> list[tree.Template]:
        self.open_rules.clear()  # An error in the previous sentence may have left rules in the set.
        body = self._parse(sentence, 0)
        if body is None:
            return []
        domain = self.block.inferred_domain
        fixed: dict[str, Value] = {"domain": domain} if domain else {}
        supplied = {key for blank in body.blanks for key in self.supplied[blank]}
        for key, rule in self.block.requires_context.items():
            if key not in supplied and isinstance(rule, dict) and rule.get("slot"):
                fixed[key if rule["slot"] is True else str(rule["slot"])] = rule.get("value", FROM_CONTEXT)
        fixed |= self.block.slots
        for name, value in fixed.items():
            if not isinstance(value, Value):
                raise ValueError(f"the fixed slot '{name}' must be one text or one number.")
        response = self.block.response or tree.DEFAULT_RESPONSE
        template = tree.Template(intent, body, place, fixed, response, self.block.metadata == PARAPHRASE)
        if self.is_borrowed:
            combinations.of_template(template, self.shared.combinations)
        return [template]

    def _parse(self, template: str, depth: int) -> tree.Node | None:
        try:
            return self._convert(_parsed(template), depth)
        except ParseError, AssertionError:  # hassil asserts that a template or a name is not empty.
            raise ValueError(f"'{template}' is not a valid template.") from None

    def _convert(self, node: syntax.Expression, depth: int) -> tree.Node | None:
        if depth > tree.MAX_DEPTH:
            raise ValueError(f"brackets and rules are nested more than {tree.MAX_DEPTH} deep.")
        if isinstance(node, syntax.TextChunk):
            return self.shared.text(node.original_text)
        if isinstance(node, syntax.RuleReference):
            return self._rule(node.rule_name, depth)
        if isinstance(node, syntax.ListReference):
            key = node.list_name, node.slot_name, node.is_capture
            if key not in self.done:
                self.done[key] = None  # This ends the recursion if the list's values refer to the list.
                try:
                    self.done[key] = self._blank(node, depth)
                except ValueError:
                    del self.done[key]
                    raise
            return self.done[key]
        assert isinstance(node, syntax.Group)
        items = tuple(done for item in node.items if (done := self._convert(item, depth + 1)))
        if isinstance(node, syntax.Alternative):
            return self.shared.group(tree.Choice, items) if items else None
        if len(items) < len(node.items):
            return None
        if isinstance(node, syntax.Permutation):
            if len(items) > tree.MAX_PERMUTED:
                raise ValueError(f"a permutation may have up to {tree.MAX_PERMUTED} parts.")
            return self.shared.group(tree.Permutation, items)
        return self.shared.group(tree.Sequence, items)

    def _rule(self, name: str, depth: int) -> tree.Node | None:
        if name not in self.rules:
            advice = self._advice(name, "expansion_rules", self.rules)
            raise ValueError(f"the rule <{name}> is not under expansion_rules. {advice}")
        if name in self.open_rules:
            raise ValueError(f"the rule <{name}> contains itself.")
        if name not in self.done:
            self.open_rules.append(name)
            self.done[name] = self._parse(self.rules[name], depth + 1)
            self.open_rules.pop()
        return self.done[name]

    def _blank(self, reference: syntax.ListReference, depth: int) -> tree.Node | None:
        name = reference.list_name
        if inline := reference.get_inline_range():
            found = _List.model_validate({"range": dict(zip(("from", "to", "step"), inline, strict=True))})
        elif name in self.lists:
            found = self.lists[name]
        else:
            raise ValueError(
                f"the list {{{name}}} is not under lists. {self._advice(name, 'lists', self.lists)}"
            )
        entries: list[tree.Filler] = []
        if found.values:
            for item in found.values:
                if self._allows(name, item.context):
                    entries += self.entries(name, item, depth)
        elif found.range:
            entries.append(self.shared.range(_numbers(name, found.range)))
        elif found.wildcard:
            entries.append(tree.Wildcard())
        elif not self.is_borrowed and "values" not in found.model_fields_set:
            advice = (
                f" A home file gives them under '{tree.HOME_LISTS[name]}'." if name in tree.HOME_LISTS else ""
            )
            raise ValueError(
                f"the list {{{name}}} has no values.{advice} For one to fill later, write 'values: []'."
            )
        if not entries and (found.values or self.is_borrowed):
            return None
        blank = self.shared.blank(reference.slot_name, tuple(entries), name)
        self.supplied[blank] = {key for item in found.values for key in item.context}
        return blank

    def _advice(self, name: str, section: str, defined: Collection[str]) -> str:
        """What to do about a list or rule that the files' `section` lacks."""
        if section == "lists" and name in tree.HOME_LISTS:
            return (
                f"Home Assistant fills it with your {tree.HOME_LISTS[name]}. Give a home file that lists "
                "them too (see docs/home-assistant.md), or define the list here."
            )
        if not self.is_borrowed and name in _built_in(section):
            return (
                "It is one of Home Assistant's. Define it here, or give a home file too "
                f"(see docs/home-assistant.md). {choices(name, defined)}"
            )
        return choices(name, defined)

    def _allows(self, name: str, context: dict[str, Any]) -> bool:
        required = self.block.requires_context
        if name == "name" and self.block.name_domains:
            required = required | {"domain": self.block.name_domains}
        return check_required_context(required, context, allow_missing_keys=True) and check_excluded_context(
            self.block.excludes_context, context
        )

    def entries(self, name: str, item: _Item, depth: int) -> list[tree.Entry]:
        is_plain = isinstance(item, Name) or not is_template(item.spoken)
        spoken = self.shared.text(item.spoken) if is_plain else self._parse(item.spoken, depth + 1)
        if spoken is None or spoken.blanks:
            raise ValueError(f"the value '{item.spoken}' of {{{name}}} cannot contain a list.")
        if item.out is not None:
            return [self.shared.entry(item.out, spoken)]
        # With no `out`, the value is whatever was said.
        return [
            self.shared.entry(" ".join(text.split()), self.shared.text(text))
            for text in _spellings(spoken, item.spoken)
        ]


def _built_in(section: str) -> Collection[str]:
    return (home_assistant_intents.get_intents("en") or {}).get(section, {})


def wordings(node: tree.Node) -> list[tuple[tree.Text | tree.Blank, ...]]:
    """Each way through the node. If there are over `MAX_SPELLINGS`, it stops after one more."""
    if not isinstance(node, tree.Group):
        return [(node,)]
    parts = [wordings(item) for item in node.items]
    orders = itertools.permutations(parts) if isinstance(node, tree.Permutation) else [tuple(parts)]
    joined = (sum(pieces, ()) for order in orders for pieces in itertools.product(*order))
    found = itertools.chain(*parts) if isinstance(node, tree.Choice) else joined
    return list(itertools.islice(found, MAX_SPELLINGS + 1))


def _spellings(node: tree.Node, template: str) -> list[str]:
    if len(found := wordings(node)) > MAX_SPELLINGS:
        raise ValueError(f"'{template}' stands for over {MAX_SPELLINGS} values; give it an `out`.")
    return ["".join(part.text for part in parts if isinstance(part, tree.Text)) for parts in found]


def _numbers(name: str, given: _Range) -> Numbers:
    parts = {None: 1, "halves": 2, "tenths": 10}[given.fractions]
    numbers = Numbers(
        start=given.start, stop=given.stop, step=given.step, parts_per_unit=parts, multiplier=given.multiplier
    )
    if given.stop < given.start:
        raise ValueError(f"the range of {{{name}}} ends at {given.stop}, before it starts at {given.start}.")
    if numbers.count > tree.MAX_NUMBERS:
        raise ValueError(f"the range of {{{name}}} has over {tree.MAX_NUMBERS:,} numbers; narrow it.")
    return numbers


def _check_brackets(template: str) -> None:
    """hassil passes over some unbalanced brackets, and recurses once for each level."""
    closers, pairs = [], {"(": ")", "[": "]", "{": "}", "<": ">"}
    for character in re.sub(r"\\.", "", template):
        if character in pairs:
            closers.append(pairs[character])
            if len(closers) > tree.MAX_DEPTH:
                raise ValueError(f"brackets are nested more than {tree.MAX_DEPTH} deep.")
        elif character in pairs.values() and (not closers or closers.pop() != character):
            raise ValueError(f"'{character}' in '{template}' has no opening bracket to match.")
    if closers:
        raise ValueError(f"'{template}' lacks a closing '{closers[-1]}'.")
