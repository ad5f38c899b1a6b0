"""Gives a job's dense arrays to the Rust library, through a cached plan or a new one."""

import sys
from collections.abc import Callable, Hashable
from math import prod
from threading import get_ident
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._cache import Cache, clear_cache
from ._job import Job
from ._libraries import CardLibrary
from ._memo import is_frozen, key_of
from ._step import Step
from ._types import Array, is_complex

Ts = TypeVarTuple("Ts")
R = TypeVar("R")
# The caller's taps are known by their bytes. Past this many, a look costs about as much as a plan.
MOST_CACHED_BYTES = 16 << 20
LARGE_TABLES_BYTES = 16 << 20
# For the shapes and streams that one plan meets.
MOST_HANDLES = 64
# `cudaStreamPerThread`, which means another stream on each thread.
PER_THREAD_STREAM = 2


class Planned:
    """A plan with its handles. They share its tables, and so are one entry of a cache."""

    __slots__ = ("handles", "key", "plan", "size")

    def __init__(self, plan: _native.Plan, key: tuple[Any, ...] | None) -> None:
        self.plan, self.key, self.size = plan, key, 0
        self.handles: dict[Hashable, _native.Handle] = {}

    def weigh(self, cache: Cache) -> int:
        """Gives the bytes that it has gained. A plan makes its tables as calls need them."""
        size = self.plan.held_bytes() + (len(self.key[0]) if self.key else 0)
        gain, self.size = size - self.size, size
        if gain and self.key:
            cache.put(self.key, self, size)
        return gain


def planned(job: Job, taps: Array, place: str | int, cache: Cache) -> Planned:
    """For taps on a card, a new plan that takes them with each call."""
    if type(taps) is not np.ndarray:
        return Planned(_native.Plan(job, None, place, False), None)
    is_kept = is_frozen(taps) or not (job.are_taps_data or taps.nbytes > MOST_CACHED_BYTES)
    key = (key_of(taps), job.plan_key, place) if is_kept else None
    found: Planned | None = cache.get(key)
    return found or Planned(_native.Plan(job, widened(job, taps), place, job.is_long), key)


def widened(job: Job, taps: NDArray[Any]) -> NDArray[Any]:
    """Taps on the host, as the extension module takes them."""
    # SciPy refuses other values, which the Rust library would divide by.
    if job.step.kind == "sections" and np.any(taps[3::6] != 1):
        raise ValueError(f"a0 must be 1 in every section, but they are {taps[3::6].tolist()}")
    return np.require(taps, "complex128" if is_complex(job.taps_type) else "float64", ["C", "A"])


def place_of(step: Step, card: int | None) -> str | int:
    """Where the step runs on an array that is on `card`, or on the host."""
    if card is None:
        return _native.current_card() if step.place == "cuda" else step.place
    if step.place not in ("auto", "cuda", card):
        raise ValueError(f"device= places host arrays, but this one is on cuda:{card}")
    return card


def reclaiming(place: str | int, call: Callable[[*Ts], R], *arguments: *Ts) -> R:
    """Tries once more if the card is full, since the array libraries keep freed memory."""
    try:
        return call(*arguments)
    except MemoryError:
        if isinstance(place, str):
            raise
    clear_cache()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        with cupy.cuda.Device(place):
            cupy.get_default_memory_pool().free_all_blocks()
    return call(*arguments)


def on_host(
    job: Job, place: str | int, x: Array, taps: Array, out: Array, is_new: bool, cache: Cache
) -> None:
    entry = planned(job, taps, place, cache)
    try:
        entry.plan.apply(job.shape, x, out, is_new, job.is_long)
    except BaseException:
        # Its size is unknown now, and a call that was interrupted may still be using it.
        cache.drop(entry.key)
        raise
    if entry.weigh(cache) > LARGE_TABLES_BYTES:
        # Making them freed as much again, and may have pushed other plans out.
        del entry
        _native.trim_heap()


def on_card(
    library: CardLibrary, card: int, job: Job, x: Array, taps: Array, out: Array, cache: Cache
) -> None:
    stream = library.raw_stream(card)
    # A handle's calls run in turn, so no two streams share one.
    key = (job, card, stream, get_ident() if stream == PER_THREAD_STREAM else None)
    handle = _handle(key, job, taps, card, cache)
    _native.keep_with_graph(stream, handle)
    # The library lends this memory to no other stream, so it may be dropped once it is queued.
    size = handle.workspace_bytes
    workspace = library.empty((size,), "uint8", x) if size else None
    handle.enqueue(
        stream,
        library.address(x),
        library.address(out),
        library.address(workspace) if size else 0,
        None if type(taps) is np.ndarray else library.address(taps),
    )


def _handle(key: Hashable, job: Job, taps: Array, card: int, cache: Cache) -> _native.Handle:
    handle: _native.Handle | None
    if type(taps) is not np.ndarray:
        if (handle := cache.get(key)) is None:
            handle = _prepared(planned(job, taps, card, cache), job)
            cache.put(key, handle, handle.held_bytes)
        return handle
    entry = planned(job, taps, card, cache)
    if (handle := entry.handles.get(key)) is None:
        if len(entry.handles) >= MOST_HANDLES:
            entry.handles.clear()
        handle = entry.handles[key] = _prepared(entry, job)
        entry.weigh(cache)
    return handle


def _prepared(entry: Planned, job: Job) -> _native.Handle:
    return entry.plan.prepare(job.shape, prod(job.output_shape), job.is_long)
