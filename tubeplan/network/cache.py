"""The one cache of derived arrays, bounded by their size."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any, Protocol

from cachetools import LRUCache

MAX_BYTES = 256 * 2**20
ENTRY_BYTES = 2**11  # the Python objects of a key and its value


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


class Cache:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._lock = Lock()
        self._items: LRUCache[Hashable, Any] = LRUCache(
            max_bytes, lambda value: value.nbytes + ENTRY_BYTES
        )

    def get[Value: Sized](self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the value of `key`, calling `build` if it is absent. Threads may both build it."""
        with self._lock:
            value: Value | None = self._items.get(key)
        if value is None:
            value = build()
            with self._lock, suppress(ValueError):  # raised for a value over max_bytes
                self._items[key] = value
        return value
