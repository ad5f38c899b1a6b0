"""Runs a step on arrays whose values exist, on the host or on a card."""

from math import prod
from typing import Any, cast

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from . import _native
from ._cache import CAPTURED, Cache
from ._job import Job, job_of
from ._libraries import CardLibrary, NumPy, converted, library_of
from ._step import Step
from ._types import Array, is_complex

# Taps on the host are known by their bytes. Past this many they are a signal, seldom seen again.
MOST_CACHED_BYTES = 16 << 20


def run(
    library: NumPy, step: Step, x: Array, taps: Array, cache: Cache, out: Array | None = None
) -> Array:
    """`taps` are on the host, or beside `x`. The result is `out` if it could be written there."""
    if step.takes_any_taps and library_of(taps).card(taps) is None:
        x, taps = _with_finite_taps(library, step, x, library_of(taps).to_host(taps))
    if not library.is_dense(x):
        return _run_strided(library, step, x, taps, cache)
    job = job_of(step, x.shape, x.dtype, taps.shape, taps.dtype)
    if 0 in job.output_shape:
        return library.empty(job.output_shape, step.dtype, x)
    if job.looped is not None:
        return _run_each(library, job, x, taps, cache)
    if not job.is_input_ready:
        x = library.cast(x, job.reads)
        if x.shape != job.shape:
            x = array_namespace(x).broadcast_to(x, job.shape)
        x = library.dense(x)
    taps = arranged(job, taps)
    if out is None or job.writes != step.dtype:
        out = library.empty(job.output_shape, job.writes, x)

    card = library.card(x)
    if card is None:
        plan = plan_for(job, taps, step.place, cache)
        plan.apply(job.shape, library.memory(x), library.memory(out))
    else:
        _enqueue(cast("CardLibrary", library), card, job, x, taps, out, cache)
    return out if job.writes == step.dtype else converted(out, step.dtype)


def _with_finite_taps(
    library: NumPy, step: Step, x: Array, taps: NDArray[Any]
) -> tuple[Array, NDArray[Any]]:
    """A plan refuses other taps on the host. They spoil their lines instead, as on a card."""
    is_finite = np.isfinite(taps)
    if is_finite.all():
        return x, taps
    factors = np.where(is_finite.all(step.axes, keepdims=True), 1, np.nan)
    return x * library.adopt(factors, x), np.where(is_finite, taps, 0)


def arranged(job: Job, taps: Array) -> Array:
    """The taps in the order that a plan takes: a NumPy array, or a dense one on a card."""
    if job.spread is not None:
        xp = array_namespace(taps)
        taps = xp.moveaxis(xp.broadcast_to(taps, job.spread), job.step.axes[0], -1)
    if type(taps) is np.ndarray:
        return taps
    library = library_of(taps)
    if library.card(taps) is None or job.step.is_recursive:
        return library.to_host(taps)
    return library.dense(taps if job.are_taps_ready else library.cast(taps, job.taps_type))


def widened(job: Job, taps: NDArray[Any]) -> NDArray[Any]:
    """Taps on the host, as the extension module takes them."""
    # SciPy refuses other values, which the Rust library would divide by.
    if job.step.kind == "sections" and np.any(taps[3::6] != 1):
        raise ValueError(f"a0 must be 1 in every section, but they are {taps[3::6].tolist()}")
    return np.require(taps, "complex128" if is_complex(job.taps_type) else "float64", ["C", "A"])


def check_place(step: Step, card: int) -> None:
    if step.place not in ("auto", card):
        raise ValueError(f"device= places host arrays, but this one is on cuda:{card}")


def plan_for(job: Job, taps: Array, place: str | int, cache: Cache) -> _native.Plan:
    """For taps on a card, a new plan that has none yet."""
    if type(taps) is not np.ndarray:
        return _native.Plan(job, None, place)
    if taps.nbytes > MOST_CACHED_BYTES:
        return _native.Plan(job, widened(job, taps), place)
    key = (job.plan_key, _bytes_of(taps), place)
    plan: _native.Plan | None = cache.get(key)
    if plan is None:
        plan = _native.Plan(job, widened(job, taps), place)
        cache.put(key, plan, taps.nbytes)
    return plan


def _bytes_of(taps: NDArray[Any]) -> bytes:
    base: object = taps.base
    if type(base) is bytes and len(base) == taps.nbytes and taps.flags.c_contiguous:
        return base
    return taps.tobytes()


def _enqueue(
    library: CardLibrary, card: int, job: Job, x: Array, taps: Array, out: Array, cache: Cache
) -> None:
    check_place(job.step, card)
    stream, is_on_host = library.raw_stream(card), type(taps) is np.ndarray
    # A handle's calls run in turn, and new taps overwrite its tables. So no two streams share one,
    # and no graph shares one with other work.
    capture = _native.capture_of(stream)
    key = (job, _bytes_of(taps) if is_on_host else None, card, stream, capture)
    handle: _native.Handle | None = cache.get(key) if capture is None else CAPTURED.get(key)
    if handle is None:
        handle = _prepare(library, card, job, x, taps, cache)
        if capture is not None:
            CAPTURED[key] = handle
        elif not is_on_host or taps.nbytes <= MOST_CACHED_BYTES:
            cache.put(key, handle, taps.nbytes)

    # The library lends this memory to no other stream, so it may be dropped once it is queued.
    size = handle.workspace_bytes
    workspace = library.empty((size,), "uint8", x) if size else None
    handle.enqueue(
        stream,
        library.address(x),
        library.address(out),
        library.address(workspace) if size else 0,
        None if is_on_host else library.address(taps),
    )


def _prepare(
    library: CardLibrary, card: int, job: Job, x: Array, taps: Array, cache: Cache
) -> _native.Handle:
    plan = plan_for(job, taps, card, cache)
    size = plan.workspace_bytes(job.shape)
    workspace = library.empty((size,), "uint8", x)
    return plan.prepare(job.shape, prod(job.output_shape), (library.address(workspace), size))


def _run_strided(library: NumPy, step: Step, x: Array, taps: Array, cache: Cache) -> Array:
    """An array without gaps is read where it lies, in any order of axes. Others are copied."""
    xp, strides = array_namespace(x), library.strides(x)
    order = tuple(sorted(range(x.ndim), key=lambda axis: -strides[axis]))
    stored = xp.permute_dims(x, order)
    # Passes run from the lowest axis to the highest, which shows under a constant edge.
    if not library.is_dense(stored) or (step.kind == "separable" and any(step.fill)):
        return run(library, step, library.dense(x), taps, cache)
    back = tuple(order.index(axis) for axis in range(x.ndim))
    step = step._replace(axes=tuple(back[axis] for axis in step.axes))
    if step.kind == "kernel":
        taps = array_namespace(taps).permute_dims(taps, order)
        numbers = sorted(range(len(step.axes)), key=step.axes.__getitem__)
        origins = tuple(step.origins[number] for number in numbers if step.origins)
        step = step._replace(axes=tuple(sorted(step.axes)), origins=origins)
    return xp.permute_dims(run(library, step, stored, taps, cache), back)


def _run_each(library: NumPy, job: Job, x: Array, taps: Array, cache: Cache) -> Array:
    axis = cast("int", job.looped)

    def at(array: Array, place: int) -> Array:
        part = slice(None) if array.shape[axis] == 1 else slice(place, place + 1)
        return array[(*[slice(None)] * axis, part)]

    out = library.empty(job.output_shape, job.step.dtype, x)
    for place in range(taps.shape[axis]):
        at(out, place)[...] = run(library, job.step, at(x, place), at(taps, place), cache)
    return out
