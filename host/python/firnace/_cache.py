"""What is kept from call to call, within limits on the memory that it holds."""

import os
from collections.abc import Hashable
from threading import Lock
from typing import Any
from weakref import WeakSet

from cachetools import LRUCache

from . import _native

_CACHES: "WeakSet[Cache]" = WeakSet()


class Cache:
    """The latest entries, bounded in number and in size."""

    def __init__(self, most_entries: int = 128, most_bytes: int = 1 << 62) -> None:
        # No entry counts for less than its share, which bounds their number.
        self.share = most_bytes // most_entries
        self.entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(most_bytes, lambda e: e[1])
        self.lock = Lock()
        _CACHES.add(self)

    def get(self, key: Hashable) -> Any:
        with self.lock:
            try:
                return self.entries[key][0]
            except KeyError:
                return None

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """Also gives a present entry its new size, and drops it if that is past the limit."""
        self.drop(key)
        if size <= self.entries.maxsize:
            with self.lock:
                self.entries[key] = value, max(size, self.share)

    def drop(self, key: Hashable) -> None:
        with self.lock:
            self.entries.pop(key, None)

    def clear(self) -> None:
        with self.lock:
            self.entries.clear()


def _unlock() -> None:
    """A thread that held a lock does not exist in a forked child."""
    for cache in _CACHES:
        cache.lock = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)

# The functions' plans, and the taps that they designed.
PLANS = Cache(128, 448 << 20)
DESIGNS = Cache(1024, 64 << 20)


def clear_cache() -> None:
    """Drops what the functions keep, and gives its memory back, on the host and on the card."""
    PLANS.clear()
    DESIGNS.clear()
    _native.trim_cards()
    _native.trim_heap()
