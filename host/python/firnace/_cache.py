"""The plans and handles that are kept from call to call."""

import os
from collections.abc import Hashable
from threading import Lock
from typing import Any
from weakref import WeakSet

from cachetools import LRUCache

MOST_ENTRIES = 128
# Of taps. Their tables take a few times as much.
MOST_BYTES = 512 << 20

# A graph may be replayed at any time, so the handles that it captured are never dropped.
CAPTURED: dict[Hashable, Any] = {}
_CACHES: "WeakSet[Cache]" = WeakSet()


class Cache:
    """The latest entries, bounded in number and in size."""

    def __init__(self) -> None:
        self.entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(MOST_BYTES, _weight)
        self.lock = Lock()
        _CACHES.add(self)

    def get(self, key: Hashable) -> Any:
        with self.lock:
            try:
                return self.entries[key][0]
            except KeyError:
                return None

    def put(self, key: Hashable, value: Any, size: int) -> None:
        if size <= MOST_BYTES:
            with self.lock:
                self.entries[key] = value, size


def _weight(entry: tuple[Any, int]) -> int:
    return max(entry[1], MOST_BYTES // MOST_ENTRIES)


def _unlock() -> None:
    """A thread that held a lock does not exist in a forked child."""
    for cache in _CACHES:
        cache.lock = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)

SHARED = Cache()


def clear_cache() -> None:
    """Drops the plans that the functions keep, and so frees their tables on the card."""
    with SHARED.lock:
        SHARED.entries.clear()
