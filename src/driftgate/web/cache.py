"""Keeps answers of the database for a second, so that a busy route need not ask on every request."""

import asyncio
import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from driftgate.errors import VerificationError
from driftgate.store.database import DatabaseError

FRESH_SECONDS = 1.0
PATIENCE_SECONDS = 2.0
MOST_KEPT = 32
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
log = logging.getLogger(__name__)


@dataclass
class _Entry(Generic[Value]):
    value: Value
    fresh_until: float


class Cache(Generic[Key, Value]):
    """While the database is slow or down, or holds a damaged bundle, the last good answer stands."""

    def __init__(self, read: Callable[[Key, Value | None], Value]) -> None:
        """read: takes a key and its last value, if any."""
        self._read = read
        self._entries: dict[Key, _Entry[Value]] = {}
        self._reading = threading.Lock()

    async def get(self, key: Key) -> Value:
        entry = self._entries.get(key)
        # asyncio's threads are not those of the routes, which long uploads could use up.
        if entry is None:
            return await asyncio.to_thread(self._refresh, key)
        if monotonic() >= entry.fresh_until:
            try:
                return await asyncio.wait_for(asyncio.to_thread(self._refresh, key), PATIENCE_SECONDS)
            except (TimeoutError, DatabaseError, VerificationError) as error:
                log.warning("Serving goes on with what it last read. %s", str(error) or "Reading is slow.")
                entry.fresh_until = monotonic() + FRESH_SECONDS
        return entry.value

    def expire(self) -> None:
        for entry in list(self._entries.values()):
            entry.fresh_until = 0

    def _refresh(self, key: Key) -> Value:
        with self._reading:
            entry, started = self._entries.get(key), monotonic()
            if entry and started < entry.fresh_until:
                return entry.value
            value = self._read(key, entry.value if entry else None)
            self._entries[key] = _Entry(value, started + FRESH_SECONDS)
            if len(self._entries) > MOST_KEPT:
                del self._entries[min(self._entries, key=lambda kept: self._entries[kept].fresh_until)]
            return value
