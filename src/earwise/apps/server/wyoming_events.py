"""Reads Wyoming's events, from clients and from other servers, within a limit on their size."""

import asyncio
from typing import cast

from wyoming.event import Event, async_read_event

from earwise.apps.server.service import Refusal

MAX_EVENT_BYTES = 4 * 2**20
MALFORMED = (KeyError, TypeError, AttributeError, UnicodeError)  # how the package meets a malformed event


class _Bounded:
    """The protocol lets a sender state any length."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > MAX_EVENT_BYTES:
            raise Refusal(413, f"An event is over the limit of {MAX_EVENT_BYTES:,} bytes.")
        return await self._reader.readexactly(count)


async def read(reader: asyncio.StreamReader) -> Event | None:
    """None at the end of the connection."""
    return await async_read_event(cast(asyncio.StreamReader, _Bounded(reader)))
