"""What the page for searching asks of its server."""

import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from pydantic import NonNegativeInt

from earwise.apps.search.archive import Archive, Query, Search
from earwise.apps.server import playback
from earwise.apps.server.service import Refusal
from earwise.apps.stamps import stamp
from earwise.core.seeding import stable_hash

CALLS_SHOWN, TURNS_SHOWN = 20, 4  # at first


def routes(archive: Archive) -> APIRouter:
    router, lock = APIRouter(), threading.Lock()

    def newest() -> Archive:
        """A run that is still going adds calls."""
        nonlocal archive
        with lock:
            if stamp(archive.path) != archive.stamp:
                archive = Archive(archive.path, archive.audio_folder)
            return archive

    @router.get("/search")
    def search(query: Annotated[Query, Depends()], offset: NonNegativeInt = 0) -> dict[str, Any]:
        # Further pages belong to the same list as the first.
        searched = archive if offset else newest()
        numbers = (found := Search(searched, query)).calls()
        calls = [_call(found, number, TURNS_SHOWN) for number in numbers[offset : offset + CALLS_SHOWN]]
        return {"archive": _about(searched), "count": len(numbers), "calls": calls}

    @router.get("/call")
    def call(query: Annotated[Query, Depends()], id: str) -> dict[str, Any]:
        searched = archive
        return _call(Search(searched, query), _find(searched, id)[0], None)

    @router.get("/sound")
    def sound(id: str) -> Response:
        searched = archive
        number, index = _find(searched, id)
        call = searched.calls[number]
        return playback.of_segment(searched.segment(call, call.turns[index]))

    return router


def _about(archive: Archive) -> dict[str, Any]:
    return {
        "name": archive.path.name,
        "calls": len(archive.calls),
        "has_text": archive.has_text,
        "acts": sorted(archive.acts.items()),
        "speakers": sorted(archive.speakers.items()),
        "reasons": sorted(archive.reasons.items()),
        "failures": list(archive.failures.items()),
    }


def _call(search: Search, number: int, limit: int | None) -> dict[str, Any]:
    """With a limit, only its first hits, or else its first turns."""
    archive = search.archive
    call, hits = archive.calls[number], dict.fromkeys(search.hits(number))

    def turn(index: int) -> dict[str, Any]:
        found = call.turns[index]
        return asdict(found) | {
            "id": _id(archive, number, index),
            "number": index + 1,
            "has_sound": archive.has_sound(call, found),
            "is_hit": index in hits,
            "parts": search.words.parts(found.text)
            if search.words and found.text and index in hits
            else None,
        }

    shown = list(hits if hits and limit else range(len(call.turns)))[:limit]
    return {
        **{name: getattr(call, name) for name in ("name", "reason", "checks", "times")},
        "hit_count": len(hits),
        "turn_count": len(call.turns),
        "turns": list(map(turn, shown)),
    }


def _id(archive: Archive, number: int, index: int) -> str:
    call = archive.calls[number]
    return f"{number}-{index}-{stable_hash(call.name, call.turns[index].start, call.turns[index].text):x}"


def _find(archive: Archive, id: str) -> tuple[int, int]:
    """The positions of a call and of its turn, if the archive still has that turn there."""
    with suppress(ValueError, IndexError):
        number, index = map(int, id.split("-")[:2])
        if _id(archive, number, index) == id:
            return number, index
    raise Refusal(410, f"{archive.path.name} has changed. Search again.")
