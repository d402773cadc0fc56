"""Rhino's context YAML: [a, b] is a choice, (a, b) is an optional choice."""

import re
import string
from pathlib import Path
from typing import Any

from pydantic import Field

from earwise.core.documents import INTEGER, Record, validate
from earwise.core.errors import SourceError, choices
from earwise.core.labels import Numbers
from earwise.grammar import tree

_TOKEN = re.compile(r"[\[\](),]|[^\s\[\](),]+")
_CLOSERS = {"[": "]", "(": ")"}
_SPACE = tree.Text(" ")

_LETTERS = tuple(tree.Entry(letter, tree.Text(f"{letter.upper()},")) for letter in string.ascii_lowercase)
_BUILT_IN: dict[str, tuple[tree.Entry | tree.Range, ...]] = {
    "pv.Alphabetic": _LETTERS,
    "pv.Alphanumeric": (*_LETTERS, *(tree.Entry(digit, tree.Text(str(digit))) for digit in range(10))),
    "pv.Percent": (tree.Range(Numbers(start=0, stop=100)),),
    "pv.SingleDigitInteger": (tree.Range(Numbers(start=0, stop=9)),),
    "pv.SingleDigitOrdinal": (tree.Range(Numbers(start=1, stop=9), ordinal=True),),
    "pv.TwoDigitInteger": (tree.Range(Numbers(start=0, stop=99)),),
    "pv.TwoDigitOrdinal": (tree.Range(Numbers(start=1, stop=99), ordinal=True),),
}


class _Context(Record):
    expressions: dict[str, list[str]] = Field(min_length=1)
    slots: dict[str, list[str]] = {}
    macros: dict[str, list[str]] = {}


class _File(Record):
    context: _Context


def read(path: Path, document: dict[str, Any]) -> list[tree.Template]:
    context = validate(_File, document, path).context
    parser, templates = _Parser(context), []
    for intent, expressions in context.expressions.items():
        if not expressions:
            raise SourceError(f"{path}: the intent {intent} has no expressions.")
        for expression in expressions:
            place = f"{path}: intent {intent}, expression '{expression}'"
            try:
                templates.append(tree.Template(intent, parser.parse(expression, 0), place))
            except ValueError as error:
                raise SourceError(f"{place}: {error}") from None
    return templates


class _Parser:
    def __init__(self, context: _Context) -> None:
        self.context = context
        self.done: dict[str, tree.Node] = {}
        self.open_macros: list[str] = []

    def parse(self, expression: str, depth: int) -> tree.Node:
        if stray := re.search(r"[|{}<>]", expression):
            raise ValueError(f"'{stray[0]}' is Home Assistant's syntax. Here, write [a, b] or $list:slot.")
        return self._group(_TOKEN.findall(expression)[::-1], None, depth)

    def _group(self, tokens: list[str], closer: str | None, depth: int) -> tree.Choice:
        """Take tokens from the end of the list, up to the closing bracket."""
        if depth > tree.MAX_DEPTH:
            raise ValueError(f"brackets and macros are nested more than {tree.MAX_DEPTH} deep.")
        phrases: list[list[tree.Node]] = [[]]
        while (token := tokens.pop() if tokens else None) != closer:
            if token is None:
                raise ValueError(f"a closing '{closer}' is missing.")
            if token in _CLOSERS.values():
                raise ValueError(f"'{token}' has no opening bracket to match.")
            if token in _CLOSERS:
                group = self._group(tokens, _CLOSERS[token], depth + 1)
                phrases[-1] += [tree.optional(group) if token == "(" else group, _SPACE]
            elif token == ",":
                phrases += [[]] if closer else []  # Outside brackets, a comma is punctuation.
            else:
                phrases[-1] += [self._word(token, tokens[-1] if tokens else "", depth), _SPACE]
        return tree.Choice(tuple(tree.Sequence(tuple(phrase)) for phrase in phrases))

    def _word(self, token: str, following: str, depth: int) -> tree.Node:
        if token[0] not in "$@":
            return tree.Text(token)
        token = token.rstrip(".?!")
        if token not in self.done:
            self.done[token] = self._macro(token[1:], depth) if token[0] == "@" else self._blank(token[1:])
        if token.startswith("$pv.Percent:") and following.lower() != "percent":
            return tree.Sequence((self.done[token], tree.Text(" %")))
        return self.done[token]

    def _macro(self, name: str, depth: int) -> tree.Node:
        if not self.context.macros.get(name):
            raise ValueError(f"the macro @{name} is not under macros. {choices(name, self.context.macros)}")
        if name in self.open_macros:
            raise ValueError(f"the macro @{name} contains itself.")
        self.open_macros.append(name)
        phrases = tuple(self.parse(phrase, depth + 1) for phrase in self.context.macros[name])
        self.open_macros.pop()
        return tree.Choice(phrases)

    def _blank(self, reference: str) -> tree.Blank:
        kind, _, slot = reference.partition(":")
        if not slot:
            raise ValueError(f"${kind} needs a slot name, as in ${kind}:name.")
        if kind in _BUILT_IN:
            return tree.Blank(slot, _BUILT_IN[kind], kind)
        if kind not in self.context.slots:
            raise ValueError(
                f"${kind} is not under slots. {choices(kind, [*self.context.slots, *_BUILT_IN])}"
            )
        texts = [text.strip() for text in self.context.slots[kind]]
        if not texts:
            raise ValueError(f"${kind} has no values.")
        entries = (tree.Entry(int(text) if INTEGER.match(text) else text, tree.Text(text)) for text in texts)
        return tree.Blank(slot, tuple(entries), kind)
