"""Causal and zero-phase filters, from polynomials or second-order sections."""

import operator
import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._dispatch import apply
from .._libraries import as_array, converted, library_of, refuse_gradient, together
from .._limits import at_most, check_taps
from .._memo import memoized
from .._native import MOST_SECTIONS
from .._public import public
from .._step import Method, Step, one_of, running
from .._types import WIDE, Array, DType, Shape, chosen, inexact, is_integer, name_of, promoted

Padding: TypeAlias = Literal["odd", "even", "constant"] | None
NO_STATE = (
    "firnace takes no zi for a recursive filter: carry the state from chunk to chunk with "
    "firnace.Plan.sections(sos).stream(), or call SciPy"
)


@public
def lfilter(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    zi: Array | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.signal.lfilter`. It takes `zi` only if `a` is one number."""
    b, a, x = _vector(b, "b"), _vector(a, "a"), as_array(x)
    zi = None if zi is None else as_array(zi)
    dtypes = (b.dtype, a.dtype, x.dtype) if zi is None else (b.dtype, a.dtype, x.dtype, zi.dtype)
    a = _without_zero_feedback(a) if zi is None else a
    lengths = (b.shape[0], a.shape[0])
    step = _causal(lengths, dtypes, x.ndim, axis, dtype, method, device)
    if step.kind == "recursive":
        if zi is not None:
            raise NotImplementedError(NO_STATE)
        return apply(step, x, _joined(b, a))
    taps = _divided(b, a)
    return apply(step, x, taps) if zi is None else _with_state(step, x, taps, zi)


@public
def sosfilt(
    sos: Array,
    x: Array,
    axis: int = -1,
    zi: None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.signal.sosfilt`, without `zi`."""
    sos, x = sections_of(sos), as_array(x)
    step = _causal((), (sos.dtype, x.dtype), x.ndim, axis, dtype, method, device)
    if zi is not None:
        raise NotImplementedError(NO_STATE)
    return apply(step, x, sos)


@public
def filtfilt(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    padtype: Padding = "odd",
    padlen: int | None = None,
    method: Literal["pad"] = "pad",
    irlen: None = None,
    *,
    dtype: DType | None = None,
    device: str | None = None,
) -> Array:
    """As `scipy.signal.filtfilt`, without Gustafsson's method."""
    if one_of("method", method, ("pad", "gust")) == "gust" or irlen is not None:
        raise NotImplementedError(
            "firnace does not have Gustafsson's method, nor its irlen: use method='pad', or SciPy"
        )
    b, a, x = _vector(b, "b"), _vector(a, "a"), as_array(x)
    lengths, dtypes = (b.shape[0], a.shape[0]), (b.dtype, a.dtype, x.dtype)
    step = _zero_phase(lengths, dtypes, x.ndim, axis, padtype, padlen, dtype, "auto", device)
    if (a := _without_zero_feedback(a)).shape[0] > 1:
        return apply(step, x, _joined(b, a))
    return _both_ways(step, x, _divided(b, a))


@public
def sosfiltfilt(
    sos: Array,
    x: Array,
    axis: int = -1,
    padtype: Padding = "odd",
    padlen: int | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.signal.sosfiltfilt`."""
    sos, x = sections_of(sos), as_array(x)
    dtypes = (sos.dtype, x.dtype)
    step = _zero_phase((), dtypes, x.ndim, axis, padtype, padlen, dtype, method, device)
    return apply(step, x, sos)


@memoized
def _causal(
    lengths: Shape,
    dtypes: tuple[DType, ...],
    rank: int,
    axis: int,
    dtype: DType | None,
    method: str,
    device: str | None,
) -> Step:
    """`lengths` are those of two polynomials. Sections have none."""
    natural = promoted(*dtypes)
    if dtype is None and is_integer(natural):
        raise NotImplementedError(
            f"the result would be {natural}, as every operand is an integer: pass a dtype"
        )
    axes, result = (normalize_axis_index(axis, rank),), chosen(dtype, natural)
    step = Step("sections", axes, result, "causal", **running(method, device))
    if not lengths:
        return step
    if lengths[1] == 1:
        return step._replace(kind="separable", sums_directly=True)
    return step._replace(kind="recursive", lengths=lengths)


@memoized
def _zero_phase(
    lengths: Shape,
    dtypes: tuple[DType, ...],
    rank: int,
    axis: int,
    padtype: str | None,
    padlen: int | None,
    dtype: DType | None,
    method: str,
    device: str | None,
) -> Step:
    # SciPy solves for the first state in floats, which the samples are promoted with.
    natural = promoted(inexact(promoted(*dtypes[:-1])), dtypes[-1])
    axes, result = (normalize_axis_index(axis, rank),), chosen(dtype, natural)
    kind = "recursive" if lengths else "sections"
    return Step(kind, axes, result, "causal", lengths=lengths, **running(method, device))._replace(
        padding=one_of("padtype", padtype, ("odd", "even", "constant", None)) or "none",
        padlen=None if padlen is None else min(max(operator.index(padlen), 0), sys.maxsize),
    )


def sections_of(sos: Any) -> Array:
    sos = as_array(sos)
    if sos.ndim not in (1, 2) or sos.shape[-1] != 6:
        raise ValueError(f"sos has the shape {(*sos.shape,)}, but must have rows of 6")
    at_most("the number of sections", sos.shape[0] if sos.ndim == 2 else 1, MOST_SECTIONS)
    return sos.reshape(-1)


def _vector(coefficients: Any, name: str) -> Array:
    array = as_array(coefficients)
    if array.ndim > 1 or 0 in array.shape:
        raise ValueError(f"{name} has the shape {(*array.shape,)}, but must be a row of numbers")
    array = array if array.ndim else array[None]
    check_taps(array.shape[0])
    return array


def _without_zero_feedback(a: Array) -> Array:
    """A denominator such as [1, 0, 0] leaves plain taps."""
    return a[:1] if type(a) is np.ndarray and len(a) > 1 and not (a[1] or a[2:].any()) else a


def _joined(b: Array, a: Array) -> Array:
    if type(b) is type(a) is np.ndarray:
        return np.concatenate((b, a))
    b, a = together(b, a)
    return array_namespace(b).concat((b, a))


def _divided(b: Array, a: Array) -> Array:
    is_known = type(a) is np.ndarray
    if is_known and a[0] == 1:
        return b
    b = library_of(b).cast(b, promoted(b.dtype, a.dtype, "float64"))
    if not is_known:
        b, a = together(b, a)
        return b / a[0]
    if a[0] == 0:
        raise ValueError("a[0] is 0, but the filter is divided by it")
    return b / a.item()


def _with_state(step: Step, x: Array, taps: Array, zi: Array) -> tuple[Array, Array]:
    """The state of a filter that is not recursive is the tail of the last call's convolution."""
    (axis,), kept = step.axes, taps.shape[0] - 1
    needed = (*x.shape[:axis], kept, *x.shape[axis + 1 :])
    if zi.ndim != x.ndim or any(
        length != need and (length != 1 or other == axis)
        for other, (length, need) in enumerate(zip(zi.shape, needed, strict=False))
    ):
        raise ValueError(f"zi has the shape {(*zi.shape,)}, but {needed} is needed")
    refuse_gradient(zi)

    # Floats would round what a 64-bit integer holds.
    is_exact = step.dtype == "int64" and is_integer(name_of(zi.dtype))
    summed = step.dtype if is_exact else inexact(step.dtype)
    full, zi = together(apply(step._replace(mode="full", dtype=summed), x, taps), zi)
    xp, zi, head = array_namespace(zi), library_of(zi).cast(zi, summed), _part(axis, 0, kept)
    if not x.shape[axis]:
        full = xp.broadcast_to(zi, needed) + 0
    elif is_exact:
        # The sum saturates.
        limits = np.iinfo(summed)
        least, most = limits.min - zi * (zi < 0), limits.max - zi * (zi > 0)
        full[head] = xp.minimum(xp.maximum(full[head], least), most) + zi
    else:
        full[head] += zi
    full = full if summed == step.dtype else converted(full, step.dtype)
    return full[_part(axis, 0, x.shape[axis])], full[_part(axis, x.shape[axis], None)]


def _both_ways(step: Step, x: Array, taps: Array) -> Array:
    """Zero phase for plain taps, as two direct sums.

    The Rust library subtracts a level from each line first, which costs a quiet stretch its digits.
    """
    (axis,), count = step.axes, taps.shape[0]
    added = 3 * max(step.lengths) if step.padlen is None else step.padlen
    added, samples = 0 if step.padding == "none" else added, x.shape[axis]
    if 0 < samples <= added:
        raise ValueError(
            f"zero phase needs more samples than its padding of {added}, but got {samples}"
        )
    xp, floats = array_namespace(x), promoted(inexact(step.dtype), x.dtype)
    if added and samples:
        x = library_of(x).cast(x, promoted(x.dtype, "float64" if floats in WIDE else "float32"))
        start = _before(x[_part(axis, 0, added + 1)], axis, step.padding)
        end = _before(xp.flip(x[_part(axis, -added - 1, None)], axis=axis), axis, step.padding)
        x = xp.concat((start, x, xp.flip(end, axis=axis)), axis=axis)

    # Each pass starts in the steady state of its first sample.
    forward = Step("separable", step.axes, floats, "causal", place=step.place)
    forward = forward._replace(edges=("nearest",), sums_directly=True)
    backward = forward._replace(mode="centered", origins=((count - 1) // 2,), dtype=step.dtype)
    both = apply(backward, apply(forward, x, taps), array_namespace(taps).flip(taps))
    return both[_part(axis, added, added + samples)]


def _before(start: Array, axis: int, padding: str | None) -> Array:
    """The padding that comes before the `start` of a signal. It is one sample shorter."""
    xp, first, rest = array_namespace(start), start[_part(axis, 0, 1)], start[_part(axis, 1, None)]
    if padding == "constant":
        return xp.broadcast_to(first, rest.shape)
    return xp.flip(2 * first - rest if padding == "odd" else rest, axis=axis)


def _part(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))
