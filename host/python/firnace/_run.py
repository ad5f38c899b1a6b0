"""Runs a step on arrays whose values exist, on the host or on a card."""

from functools import partial
from typing import cast

import numpy as np
from array_api_compat import array_namespace

from ._cache import Cache
from ._integers import terms_of, total
from ._job import Job, job_of
from ._launch import on_card, on_host, place_of, reclaiming
from ._libraries import CardLibrary, NumPy, converted, library_of
from ._native import CoefficientError
from ._nonfinite import spoiled
from ._step import Step
from ._types import Array, is_integer


def run(
    library: NumPy, step: Step, x: Array, taps: Array, cache: Cache, out: Array | None = None
) -> Array:
    """`taps` are on the host, or beside `x`. The result is `out` if it could be written there."""
    try:
        if not is_integer(step.dtype):
            return _run(library, step, x, taps, cache, out)
        terms = terms_of(step, x, taps)
        if len(terms) == 1:
            return _run(library, terms[0].step, x, taps, cache, out)
        results = (_run(library, term.step, term.limb.of(x), term.taps, cache) for term in terms)
        return total(terms, results, step.dtype)
    except CoefficientError:
        taps = library_of(taps).to_host(taps)
        is_finite = np.isfinite(taps).all()
        if is_finite and step.is_double:
            raise
    if is_finite:
        # They may be too large only for single precision.
        return run(library, step._replace(is_double=True), x, taps, cache, out)
    return spoiled(partial(run, library, cache=cache), step, x, taps)


def _run(
    library: NumPy, step: Step, x: Array, taps: Array, cache: Cache, out: Array | None = None
) -> Array:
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
    taps, is_new = arranged(job, taps), out is None or job.writes != step.dtype
    if is_new:
        out = library.empty(job.output_shape, job.writes, x)

    card = library.card(x)
    place = place_of(step, card)
    if card is None:
        memory, written = library.memory(x), library.memory(out)
        reclaiming(place, on_host, job, place, memory, taps, written, is_new, cache)
    else:
        reclaiming(card, on_card, cast("CardLibrary", library), card, job, x, taps, out, cache)
    return out if job.writes == step.dtype else converted(out, step.dtype)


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


def _run_strided(library: NumPy, step: Step, x: Array, taps: Array, cache: Cache) -> Array:
    """An array without gaps is read where it lies, in any order of axes. Others are copied."""
    xp, strides = array_namespace(x), library.strides(x)
    order = tuple(sorted(range(x.ndim), key=lambda axis: -strides[axis]))
    stored = xp.permute_dims(x, order)
    # Passes run from the lowest axis to the highest, which shows under a constant edge.
    if not library.is_dense(stored) or (step.kind == "separable" and any(step.fill)):
        return _run(library, step, library.dense(x), taps, cache)
    back = tuple(order.index(axis) for axis in range(x.ndim))
    step = step._replace(axes=tuple(back[axis] for axis in step.axes))
    if step.kind == "kernel":
        taps = array_namespace(taps).permute_dims(taps, order)
        numbers = sorted(range(len(step.axes)), key=step.axes.__getitem__)
        origins = tuple(step.origins[number] for number in numbers if step.origins)
        step = step._replace(axes=tuple(sorted(step.axes)), origins=origins)
    return xp.permute_dims(_run(library, step, stored, taps, cache), back)


def _run_each(library: NumPy, job: Job, x: Array, taps: Array, cache: Cache) -> Array:
    axis = cast("int", job.looped)

    def at(array: Array, place: int) -> Array:
        part = slice(None) if array.shape[axis] == 1 else slice(place, place + 1)
        return array[(*[slice(None)] * axis, part)]

    out = library.empty(job.output_shape, job.step.dtype, x)
    for place in range(taps.shape[axis]):
        at(out, place)[...] = _run(library, job.step, at(x, place), at(taps, place), cache)
    return out
