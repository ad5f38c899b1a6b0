"""Edge filters, Laplacians and the gradient's magnitude, from passes along each axis."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._libraries import CardLibrary, Torch, as_array, has_gradient, library_of
from .._memo import designed, frozen
from .._public import public
from .._ranges import retyped
from .._step import Method
from .._types import NARROW, WIDE, Array, DType, is_complex, name_of, sample_type
from .._weights import fitted
from ._arguments import Each, axes_of, cross, for_each, note_reuse, result_type, rounded, stored_in
from ._kernels import correlate, correlate1d
from ._passes import Pass, Steps, run_passes, steps_of
from ._smoothing import gaussian_filter, gaussian_steps

# Along up to so many axes, a Laplacian is one small kernel.
MOST_KERNEL_AXES = 3
# Two terms of up to so many taps fit the one pass that joins them, on any GPU.
MOST_JOINED_TAPS = 49
JOINED_TYPES = ("float32", *NARROW)


@public
def sobel(
    input: Array,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.sobel`."""
    x = as_array(input)
    shared = (cval, x.dtype, result_type(x, None, output, dtype), method, device)
    return run_passes(_edge_filter(2, x.ndim, axis, mode, *shared), x, output)


@public
def prewitt(
    input: Array,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.prewitt`."""
    x = as_array(input)
    shared = (cval, x.dtype, result_type(x, None, output, dtype), method, device)
    return run_passes(_edge_filter(1, x.ndim, axis, mode, *shared), x, output)


@public
def laplace(
    input: Array,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.laplace`."""
    x, extras = as_array(input), {"method": method, "device": device}
    axes = axes_of(axes, x.ndim)
    if isinstance(mode, str) and 1 <= len(axes) <= MOST_KERNEL_AXES:
        note_reuse(x, output)
        weights = _laplacian(len(axes))
        return _correlate(x, weights, output, mode, cval, axes=axes, dtype=dtype, **extras)

    def term(axis: int, mode: str, floats: str) -> Array:
        return _correlate1d(x, _laplacian(1), axis, floats, mode, cval, **extras)

    return _combined(x, axes, mode, term, _total, output, dtype)


@public
def gaussian_laplace(
    input: Array,
    sigma: Each[float],
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    **kwargs: Any,
) -> Array:
    """As `scipy.ndimage.gaussian_laplace`. The other keywords are those of `gaussian_filter`."""
    x = as_array(input)
    axes = axes_of(axes, x.ndim)
    sigmas = for_each("sigma", sigma, len(axes))
    if len(axes) < x.ndim:
        sigmas = [dict(zip(axes, sigmas, strict=True)).get(axis, 0) for axis in range(x.ndim)]
    return _of_gaussians(x, tuple(sigmas), "sum", axes, mode, cval, output, dtype, **kwargs)


@public
def gaussian_gradient_magnitude(
    input: Array,
    sigma: Each[float],
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    **kwargs: Any,
) -> Array:
    """As `scipy.ndimage.gaussian_gradient_magnitude`, which also smooths outside `axes`."""
    x = as_array(input)
    axes = axes_of(axes, x.ndim)
    return _of_gaussians(x, sigma, "magnitude", axes, mode, cval, output, dtype, **kwargs)


# The wrapper of the outer call has done its work.
_correlate, _correlate1d, _gaussian_filter = (
    vars(function)["__wrapped__"] for function in (correlate, correlate1d, gaussian_filter)
)


@designed
def _edge_filter(middle: int, rank: int, axis: int, mode: Any, *shared: Any) -> Steps:
    axis, modes = normalize_axis_index(axis, rank), for_each("mode", mode, rank)
    others = (Pass(other, np.array([1.0, middle, 1]), modes[other]) for other in range(rank))
    passes = [Pass(axis, np.array([1.0, 0, -1]), modes[axis])]
    return steps_of(passes + [one for one in others if one.axis != axis], rank, *shared)


@designed
def _laplacian(rank: int) -> Array:
    weights = cross(rank).astype(float)
    weights[(1,) * rank] = -2 * rank
    return weights


def _of_gaussians(
    x: Array,
    sigma: Any,
    join: str,
    axes: tuple[int, ...],
    mode: Any,
    cval: complex,
    output: Any,
    dtype: DType | None,
    **keywords: Any,
) -> Array:
    """The "sum" of the second derivatives along the axes, or the "magnitude" of the first."""
    order, combine = (2, _total) if join == "sum" else (1, _magnitude)

    def orders(axis: int) -> tuple[int, ...]:
        return tuple(order * (other == axis) for other in range(x.ndim))

    def term(axis: int, mode: str, floats: str) -> Array:
        return _gaussian_filter(x, sigma, orders(axis), floats, mode, cval, **keywords)

    is_image = axes == (x.ndim - 2, x.ndim - 1) and isinstance(mode, str)
    result = result_type(x, None, output, dtype)
    if is_image and _can_join(x) and result in JOINED_TYPES:
        single = library_of(x).cast(x, "float32")
        terms = [
            gaussian_steps(single, sigma, orders(axis), "float32", mode, cval, **keywords)
            for axis in axes
        ]
        if both := _joined(terms, join, axes, single):
            if result == "float32":
                return run_passes(both, single, output)
            return _narrowed(run_passes(both, single, None), rounded(result), output)
    return _combined(x, axes, mode, term, combine, output, dtype)


def _can_join(x: Array) -> bool:
    library = library_of(x)
    if isinstance(library, Torch) and library.needs_operator(x, np.empty(0)):
        return False
    is_on_card = isinstance(library, CardLibrary) and library.card(x) is not None
    return is_on_card and name_of(x.dtype) in JOINED_TYPES


def _joined(terms: list[Steps], join: str, axes: tuple[int, ...], x: Array) -> Steps:
    """One step for two terms, or none unless a GPU sums all their filters by parts."""
    (step, first), (_, second) = (steps[0] for steps in terms)
    if step.axes != axes or step.method == "fft" or max(step.lengths) > MOST_JOINED_TAPS:
        return []
    step, taps = step._replace(lengths=2 * step.lengths, join=join), np.concatenate([first, second])
    return [(step, frozen(taps))] if fitted(step, x, taps, library_of(x).card(x)).gains else []


def _combined(
    x: Array,
    axes: tuple[int, ...],
    mode: Any,
    term: Callable[[int, str, str], Array],
    combine: Callable[[Iterable[Array]], Array],
    output: Any,
    dtype: DType | None,
) -> Array:
    """From a term for each axis, which has that axis's edge rule along all of them."""
    result = rounded(result_type(x, None, output, dtype))
    note_reuse(x, output)
    is_wide = result in WIDE or name_of(x.dtype) in WIDE
    floats = sample_type(is_wide=is_wide, has_two_parts=is_complex(result))
    each = zip(axes, for_each("mode", mode, len(axes)) if axes else (), strict=True)
    found = combine(term(*pair, floats) for pair in each) if axes else x * 1
    if axes and result in NARROW:
        return _narrowed(found, result, output)
    return stored_in(retyped(found, result), output)


def _narrowed(x: Array, result: str, output: Any) -> Array:
    """A filter of one tap rounds and saturates in one pass, where an array library takes five."""
    return run_passes(steps_of([], x.ndim, 0, x.dtype, result, "auto", None), x, output)


def _total(terms: Iterable[Array]) -> Array:
    return reduce(iadd, terms)


def _magnitude(terms: Iterable[Array]) -> Array:
    first, *others = terms
    xp = array_namespace(first)
    if is_complex(name_of(first.dtype)) or type(first) is np.ndarray or has_gradient(first):
        square = _total(term * term for term in (first, *others))
        if not has_gradient(first):
            return xp.sqrt(square)
        # A root has no slope at 0, which would give every plateau a gradient of NaN.
        return xp.where(square == 0, square, xp.sqrt(xp.where(square == 0, 1, square)))
    # On a GPU, this takes one pass for each term.
    return reduce(xp.hypot, others, first) if others else abs(first)
