"""Gives a step's arrays to the Rust library, through a cached plan or a new one."""

import sys
from collections.abc import Callable, Hashable
from functools import lru_cache
from math import prod
from threading import get_ident
from typing import Any, NamedTuple, TypeVar, TypeVarTuple, cast

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from . import _native
from ._cache import Cache, clear_cache
from ._libraries import CardLibrary, NumPy, library_of
from ._memo import is_frozen, key_of
from ._ranges import converted
from ._step import Step
from ._types import Array, DType, Shape, Types, is_complex, name_of, state_type

Ts = TypeVarTuple("Ts")
R = TypeVar("R")
# The caller's taps are known by their bytes. Past this many, a look costs about as much as a plan.
MOST_CACHED_BYTES = 16 << 20
# A plan for no more taps than this is small, whatever they are.
FEWEST_TAPS_OF_DATA = 1 << 13
LARGE_TABLES_BYTES = 16 << 20
# For the shapes and streams that one plan meets.
MOST_CALLS = 64
# `cudaStreamPerThread`, which means another stream on each thread.
PER_THREAD_STREAM = 2


class Setup(NamedTuple):
    """What the plans of a step share, whatever the values of their taps."""

    types: Types
    design: _native.Design
    # The design's fields, for keys. A set remembers its hash, where a tuple works it out each time.
    name: frozenset[Hashable]
    casts_samples: bool


class Ready(NamedTuple):
    """A call, with what would take long to ask it each time."""

    call: _native.Call
    # The axes in the order of memory, unless that is row-major, and the output's shape in it.
    order: Shape | None
    stored_shape: Shape
    workspace_bytes: int


class Planned:
    """A plan with its calls. They share its tables, and so are one entry of a cache."""

    __slots__ = ("calls", "plan", "size")

    def __init__(self, plan: _native.Plan | None) -> None:
        # For taps on a GPU there is none: each call has its own, whose taps it replaces.
        self.plan, self.size = plan, 0
        self.calls: dict[Hashable, Ready] = {}


def launch(
    library: NumPy,
    step: Step,
    x: Array,
    taps: Array,
    taps_shape: Shape,
    place: str | int,
    cache: Cache,
    out: Array | None,
    state: Array | None,
) -> Array:
    """The result is `out` if it could be written there. A `state` is replaced by the next."""
    types, design, name, casts_samples = _setup(step, x.dtype, taps.dtype, taps_shape)
    x = library.cast(x, types.reads) if casts_samples else x
    taps = taps if type(taps) is np.ndarray else arranged(step, types, taps)
    card, is_on_host, is_dense = library.card(x), type(taps) is np.ndarray, library.is_dense(x)
    stream = None if card is None else cast("CardLibrary", library).raw_stream(card)
    # A call on a GPU runs behind its last run, so no two streams share one.
    thread = get_ident() if stream == PER_THREAD_STREAM else None
    layout = (x.shape, None if is_dense else library.strides(x), stream, thread)

    key = None
    if not is_on_host or taps.size <= FEWEST_TAPS_OF_DATA or _is_worth_keeping(step, x, taps):
        values = key_of(taps) if is_on_host else layout
        key = (values, name, taps.dtype, place)
    entry = cache.get(key) or Planned(
        _native.Plan(design, widened(step, taps), place) if is_on_host else None
    )
    ready = entry.calls.get(layout)
    if is_new_call := ready is None:
        plan = entry.plan or _native.Plan(design, None, place)
        ready = _ready(plan.call(layout[0], layout[1], card is not None))
        del plan
        if len(entry.calls) >= MOST_CALLS:
            entry.calls.clear()
        entry.calls[layout] = ready

    call, order, stored_shape, workspace_bytes = ready
    if not is_dense:
        x = library.dense(x if order is None else array_namespace(x).permute_dims(x, order))
    if is_new := out is None or order is not None or types.writes != step.dtype:
        out = library.empty(stored_shape, types.writes, x)
    if stream is None:
        try:
            size = call.apply(
                library.memory(x),
                library.memory(out),
                is_new,
                None if state is None else library.memory(state),
            )
        except BaseException:
            # Its size is unknown now, and a call that was interrupted may still be using it.
            cache.drop(key)
            raise
    else:
        size = call.held_bytes() if is_new_call else entry.size
        if 0 not in stored_shape:
            arrays = (x, taps, out, state)
            _enqueue(cast("CardLibrary", library), stream, call, workspace_bytes, arrays)

    # On the host, a plan makes its tables as calls need them.
    if (is_new_call or size != entry.size) and _keep(entry, size, key, cache) > LARGE_TABLES_BYTES:
        # Making them freed as much again, and may have pushed other plans out.
        del entry, ready, call
        _native.trim_heap()
    if order is not None:
        out = array_namespace(out).permute_dims(out, tuple(np.argsort(order).tolist()))
    return out if types.writes == step.dtype else converted(out, step.dtype)


@lru_cache(1024)
def _setup(step: Step, stored: DType, taps: DType, taps_shape: Shape) -> Setup:
    types = step.types(stored, taps)
    fields = (step, types, taps_shape)
    return Setup(types, _native.Design(fields), frozenset([fields]), name_of(stored) != types.reads)


def _is_worth_keeping(step: Step, x: Array, taps: NDArray[Any]) -> bool:
    """Taps about as large as the samples are data, and seldom seen again."""
    if is_frozen(taps):
        return True
    is_data = step.kind == "kernel" and 2 * taps.size >= prod(x.shape)
    return not is_data and taps.nbytes <= MOST_CACHED_BYTES


def _ready(call: _native.Call) -> Ready:
    shape, order = call.output_shape, call.order
    if order is None:
        return Ready(call, None, tuple(shape), call.workspace_bytes)
    return Ready(call, tuple(order), tuple(shape[axis] for axis in order), call.workspace_bytes)


def _enqueue(
    library: CardLibrary,
    stream: int,
    call: _native.Call,
    size: int,
    arrays: tuple[Array, ...],
) -> None:
    x, taps, out, state = arrays
    # The default stream cannot be captured.
    if stream:
        _native.keep_with_graph(stream, call)
    # The library lends this memory to no other stream, so it may be dropped once it is queued.
    workspace = library.empty((size,), "uint8", x) if size else None
    call.enqueue(
        stream,
        (library.address(x), library.address(out), 0 if state is None else library.address(state)),
        library.address(workspace) if size else 0,
        None if type(taps) is np.ndarray else library.address(taps),
    )


def _keep(entry: Planned, size: int, key: tuple[Any, ...] | None, cache: Cache) -> int:
    """Keeps an entry at its plan's new size, and gives the bytes that it has gained."""
    gain, entry.size = size - entry.size, size
    if key:
        cache.put(key, entry, size + sys.getsizeof(key[0]))
    return gain


def new_plan(
    step: Step, stored: DType, taps: Array, taps_shape: Shape, place: str | int
) -> _native.Plan:
    """For taps on a GPU, a plan that takes them with each call."""
    given = widened(step, taps) if type(taps) is np.ndarray else None
    return _native.Plan(_setup(step, stored, taps.dtype, taps_shape).design, given, place)


def arranged(step: Step, types: Types, taps: Array) -> Array:
    """The taps where a plan takes them: in a NumPy array, or in a dense one on a GPU."""
    if type(taps) is np.ndarray:
        return taps
    library = library_of(taps)
    if library.card(taps) is None or step.needs_host_taps:
        taps = library.to_host(taps)
        if step.kind == "sections":
            # Training moves a0, and a GPU does not check it either.
            sections = taps.reshape(-1, 6).astype(state_type(name_of(taps.dtype)))
            taps = (sections / sections[:, 3:4]).reshape(taps.shape)
        return taps
    return library.dense(
        taps if name_of(taps.dtype) == types.taps else library.cast(taps, types.taps)
    )


def settled(step: Step, taps: Array) -> Array:
    """A plan's taps in a NumPy array, unless they are plain ones on a GPU."""
    library = library_of(taps)
    is_on_card = library.card(taps) is not None and step.kind == "separable"
    return taps if is_on_card else library.to_host(taps)


def widened(step: Step, taps: NDArray[Any]) -> NDArray[Any]:
    """Taps on the host, as the extension module takes them."""
    # SciPy refuses other values, which the Rust library would divide by.
    if step.kind == "sections" and np.count_nonzero(taps[..., 3::6] != 1):
        raise ValueError(f"a0 must be 1 in every section, but they are {taps[..., 3::6].tolist()}")
    wide = "complex128" if is_complex(name_of(taps.dtype)) else "float64"
    return np.array(taps, wide, order="C", copy=None if taps.flags.aligned else True)


def place_of(step: Step, card: int | None) -> str | int:
    """Where the step runs on an array that is on `card`, or on the host."""
    if card is None:
        return _native.current_card() if step.place == "cuda" else step.place
    if step.place not in ("auto", "cuda", card):
        raise ValueError(f"device= places host arrays, but this one is on cuda:{card}")
    return card


def reclaiming(place: str | int, call: Callable[[*Ts], R], *arguments: *Ts) -> R:
    """Tries once more if the GPU is full, since the array libraries keep freed memory."""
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
