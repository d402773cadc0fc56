"""The routes that read and replace the lists of a commands model."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

from fastapi import APIRouter, Request
from pydantic_core import from_json

from earwise.apps.live.model import Snapshot
from earwise.apps.server import bodies
from earwise.apps.server.service import Refusal, Service
from earwise.commands.model import CommandModel
from earwise.core.errors import choices
from earwise.core.labels import FREE_TEXT, Numbers, Value, distinct
from earwise.grammar import tree

_EXAMPLE = ["Ann", {"in": "(Bo|Robert)", "out": "Bo"}]


def routes(service: Service[CommandModel]) -> APIRouter:
    router, live = APIRouter(prefix="/lists"), service.live

    async def put(request: Request, by_name: Callable[[Any], Any]) -> dict[str, Any]:
        def change() -> dict[str, Any]:
            if not isinstance(given := by_name(_parsed(body)), dict):
                raise Refusal(422, 'Lists are given by name, as in {"contact": ["Ann", "Bo"]}.')
            lists = {name: _values(name, values) for name, values in given.items()}
            return described(live.set_lists(lists), lists)

        async with bodies.received(request, service) as body:
            return await service.edit(change)

    async def reset(names: list[str] | None) -> dict[str, Any]:
        def change() -> dict[str, Any]:
            snapshot = live.reset_lists(names)
            return described(snapshot, names or snapshot.model.lists)

        with service.queue.acquired():
            return await service.edit(change)

    @router.get("")
    def read_lists() -> dict[str, Any]:
        """Every list, by name."""
        snapshot = live.current
        return described(snapshot, snapshot.model.lists)

    @router.put("", openapi_extra=_documented("object", {"contact": _EXAMPLE}))
    async def replace_lists(request: Request) -> dict[str, Any]:
        """Replace the values of the lists that the body names. If one is refused, none changes."""
        return await put(request, lambda lists: lists)

    @router.delete("")
    async def reset_lists() -> dict[str, Any]:
        """Give every list the model's own values again."""
        return await reset(None)

    @router.get("/{name:path}")
    def read_list(name: str) -> dict[str, Any]:
        snapshot = live.current
        _check_name(snapshot.model, name)
        return described(snapshot, [name])[name]

    @router.put("/{name:path}", openapi_extra=_documented("array", _EXAMPLE))
    async def replace_list(request: Request, name: str) -> dict[str, Any]:
        """Replace the values of one list."""
        _check_name(service.model, name)
        return (await put(request, lambda values: {name: values}))[name]

    @router.delete("/{name:path}")
    async def reset_list(name: str) -> dict[str, Any]:
        """Give one list the model's own values again."""
        _check_name(service.model, name)
        return (await reset([name]))[name]

    return router


def described(snapshot: Snapshot[CommandModel], names: Iterable[str]) -> dict[str, Any]:
    """A list that was replaced has its values as they were sent, so a client can edit and resend them."""
    blanks, by_name = snapshot.model.phrasebook.grammar.blanks, {}
    for name in names:
        if name in snapshot.lists:
            by_name[name] = described_values([], []) | {"values": snapshot.lists[name], "replaced": True}
            continue
        fillers = [filler for blank in blanks if blank.list_name == name for filler in blank.entries]
        values = distinct(filler.value for filler in fillers if isinstance(filler, tree.Entry))
        values += [FREE_TEXT] * (tree.Wildcard() in fillers)
        ranges = dict.fromkeys(filler.numbers for filler in fillers if isinstance(filler, tree.Range))
        by_name[name] = described_values(values, ranges) | {"replaced": False}
    return by_name


def described_values(values: Sequence[Value], ranges: Iterable[Numbers]) -> dict[str, Any]:
    """What a slot or a list can hold."""
    return {
        "values": [value for value in values if value != FREE_TEXT],
        "ranges": [sorted([numbers.value(0), numbers.value(numbers.count - 1)]) for numbers in ranges],
        "free_text": FREE_TEXT in values,
    }


def _check_name(model: CommandModel, name: str) -> None:
    if name not in model.lists:
        raise Refusal(404, f"The model has no list '{name}'. {choices(name, model.lists)}")


def _parsed(body: BinaryIO) -> Any:
    try:
        document = from_json(bodies.json_bytes(body))
        json.dumps(document, allow_nan=False)  # NaN, or a number such as 1e999, could never be read back.
        return document
    except ValueError as error:
        raise Refusal(422, f"The body is not JSON: {error}.") from None


def _values(name: str, given: Any) -> list[Any]:
    """Besides an array, this takes an object with `values`, as in a commands file."""
    values = given["values"] if isinstance(given, dict) and given.keys() == {"values"} else given
    if not isinstance(values, list) or None in values:
        raise Refusal(
            422, f"""The list '{name}' must be an array with no null in it, such as ["Ann", "Bo"]."""
        )
    return values


def _documented(kind: str, example: object) -> dict[str, object]:
    return bodies.documented({"application/json": {"schema": {"type": kind}, "example": example}})
