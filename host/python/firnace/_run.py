"""Runs a step on arrays whose values exist, on the host or on a GPU."""

from functools import partial

import numpy as np
from array_api_compat import array_namespace

from ._broadcast import broadcast
from ._cache import Cache
from ._geometry import output_shape
from ._integers import terms_of, total
from ._launch import launch, place_of, reclaiming
from ._libraries import NumPy, library_of, moveaxis
from ._native import CoefficientError
from ._nonfinite import with_nans
from ._step import Step
from ._types import Array, is_integer
from ._weights import fitted


def run(
    library: NumPy,
    step: Step,
    x: Array,
    taps: Array,
    cache: Cache,
    out: Array | None = None,
    state: Array | None = None,
) -> Array:
    """`taps` are on the host, or beside `x`. The result is `out` if it could be written there.

    A `state` is dense, with a row for each line in double precision. The next one replaces it.
    """
    if step.is_of_ndimage:
        step = fitted(step, x, taps, library.card(x))
    try:
        if step.kind == "rank" or not is_integer(step.dtype):
            return _run(library, step, x, taps, cache, out, state)
        terms = terms_of(step, x, taps)
        if len(terms) == 1:
            return _run(library, terms[0].step, x, taps, cache, out, state)
        results = (_run(library, term.step, term.limb.of(x), term.taps, cache) for term in terms)
        return total(terms, results, step.dtype)
    except CoefficientError:
        taps = library_of(taps).to_host(taps)
        is_finite = np.isfinite(taps).all()
        if is_finite and step.is_double:
            raise
    if is_finite:
        # They may be too large only for single precision.
        return run(library, step._replace(is_double=True), x, taps, cache, out, state)
    return with_nans(partial(run, library, cache=cache), step, x, taps, state)


def _run(
    library: NumPy,
    step: Step,
    x: Array,
    taps: Array,
    cache: Cache,
    out: Array | None = None,
    state: Array | None = None,
) -> Array:
    taps_shape = taps.shape
    if 0 in x.shape or 0 in taps_shape:
        return library.empty(output_shape(step, x.shape, taps_shape), step.dtype, x)
    reshaped = None
    if step.kind == "kernel":
        taps_shape, shape, spread, looped, is_reshaped = broadcast(step.axes, x.shape, taps_shape)
        if is_reshaped:
            reshaped, out = output_shape(step, x.shape, taps.shape), None
        if looped is not None:
            return _run_each(library, step, looped, x, taps, cache)
        if shape != x.shape:
            x = array_namespace(x).broadcast_to(x, shape)
        if spread is not None:
            xp = array_namespace(taps)
            taps = moveaxis(xp.broadcast_to(taps, spread), step.axes[0], -1)
    place = place_of(step, library.card(x))
    out = reclaiming(place, launch, library, step, x, taps, taps_shape, place, cache, out, state)
    return out if reshaped is None else out.reshape(reshaped)


def _run_each(library: NumPy, step: Step, axis: int, x: Array, taps: Array, cache: Cache) -> Array:
    def at(array: Array, place: int) -> Array:
        part = slice(None) if array.shape[axis] == 1 else slice(place, place + 1)
        return array[(*[slice(None)] * axis, part)]

    out = library.empty(output_shape(step, x.shape, taps.shape), step.dtype, x)
    for place in range(taps.shape[axis]):
        at(out, place)[...] = _run(library, step, at(x, place), at(taps, place), cache)
    return out
