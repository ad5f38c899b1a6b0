"""What is kept from call to call, within limits on the memory that it holds."""

import os
from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Any
from weakref import WeakSet

from . import _native

_CACHES: "WeakSet[Cache]" = WeakSet()


class Cache:
    """The latest entries, bounded in number and in size."""

    def __init__(self, most_entries: int = 128, most_bytes: int = 1 << 62) -> None:
        self.most_entries, self.most_bytes = most_entries, most_bytes
        # Each with its size, the latest last. `cachetools` would add a tenth to a small call.
        self.entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self.size, self.lock = 0, Lock()
        _CACHES.add(self)

    def get(self, key: Hashable) -> Any:
        with self.lock:
            if (entry := self.entries.get(key)) is None:
                return None
            self.entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """Also gives a present entry its new size, and drops it if that is past the limit."""
        with self.lock:
            self.size -= self.entries.pop(key, (None, 0))[1]
            if size <= self.most_bytes:
                self.entries[key] = value, size
                self.size += size
            while self.size > self.most_bytes or len(self.entries) > self.most_entries:
                self.size -= self.entries.popitem(last=False)[1][1]

    def drop(self, key: Hashable) -> None:
        with self.lock:
            self.size -= self.entries.pop(key, (None, 0))[1]

    def clear(self) -> None:
        with self.lock:
            self.entries.clear()
            self.size = 0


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
    """Drops what the functions keep, and gives its memory back, on the host and on the GPU."""
    PLANS.clear()
    DESIGNS.clear()
    _native.trim_cards()
    _native.trim_heap()
