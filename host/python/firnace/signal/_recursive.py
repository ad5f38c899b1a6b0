"""Causal and zero-phase filters, from polynomials or second-order sections."""

import operator
import sys
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._dispatch import apply
from .._equivalence import check_reflection
from .._exceptions import NotOffered, differs
from .._libraries import as_array, library_of, moveaxis, together
from .._limits import at_most, check_taps
from .._mapped import in_pieces, is_mapped
from .._memo import memoized
from .._native import MOST_SECTIONS
from .._output import check_shape, delivered, type_for
from .._padding import padded, part
from .._public import public
from .._ranges import converted
from .._recursion import filtered, for_each_line, resumed
from .._step import Method, Step, one_of, running
from .._types import Array, DType, Shape, chosen, inexact, is_integer, name_of, promoted

Padding: TypeAlias = Literal["odd", "even", "constant"] | None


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
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.lfilter`. Leading axes of `b` and `a` give each line a filter."""
    b, a, x = _vector(b, "b"), _vector(a, "a"), as_array(x)
    zi = None if zi is None else as_array(zi)
    dtypes = (b.dtype, a.dtype, x.dtype) if zi is None else (b.dtype, a.dtype, x.dtype, zi.dtype)
    a = _without_zero_feedback(a) if zi is None else a
    lengths, has_rows = (b.shape[-1], a.shape[-1]), b.ndim + a.ndim > 2
    step = _causal(lengths, has_rows, dtypes, x.ndim, axis, type_for(out, dtype), method, device)
    if step.kind == "recursive":
        x, taps = for_each_line(step, x, _joined(b, a))
        if zi is None:
            return filtered(step, x, taps, out=out)
        (axis,), needed = step.axes, _state_shape(step, x, zi, max(lengths) - 1)
        xp = array_namespace(zi)
        y, state = resumed(step, x, taps, moveaxis(xp.broadcast_to(zi, needed), axis, -1))
        return delivered(y, out), moveaxis(state, -1, axis)
    taps = _divided(b, a)
    if zi is None:
        return apply(step, x, taps, out=out)
    y, state = _with_state(step, x, taps, zi)
    return delivered(y, out), state


@public
def sosfilt(
    sos: Array,
    x: Array,
    axis: int = -1,
    zi: Array | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.sosfilt`. Leading axes of `sos` give each line a filter."""
    sos, x, zi = sections_of(sos), as_array(x), None if zi is None else as_array(zi)
    dtypes = (sos.dtype, x.dtype) if zi is None else (sos.dtype, x.dtype, zi.dtype)
    step = _causal((), False, dtypes, x.ndim, axis, type_for(out, dtype), method, device)
    x, sos = for_each_line(step, x, sos)
    if zi is None:
        return filtered(step, x, sos, out=out)
    (axis,), count = step.axes, sos.shape[-1] // 6
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    if tuple(zi.shape) != (needed := (count, *before, 2, *after)):
        raise ValueError(f"zi has the shape {(*zi.shape,)}, but {needed} is needed")
    state = moveaxis(zi, (0, axis + 1), (-2, -1))
    y, state = resumed(step, x, sos, state.reshape(*before, *after, 2 * count))
    state = state.reshape(*before, *after, count, 2)
    return delivered(y, out), moveaxis(state, (-2, -1), (0, axis + 1))


@public
def filtfilt(
    b: Array,
    a: Array,
    x: Array,
    axis: int = -1,
    padtype: Padding = "odd",
    padlen: int | None = None,
    method: Literal["pad", "gust"] = "pad",
    irlen: int | None = None,
    *,
    dtype: DType | None = None,
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.filtfilt`."""
    if one_of("method", method, ("pad", "gust")) == "gust" or irlen is not None:
        raise NotOffered("firnace does not have Gustafsson's method")
    b, a, x = _vector(b, "b"), _vector(a, "a"), as_array(x)
    lengths, dtypes = (b.shape[-1], a.shape[-1]), (b.dtype, a.dtype, x.dtype)
    if lengths == (1, 1):
        differs("SciPy refuses a filter that has no state")
    step = _zero_phase(
        lengths, dtypes, x.ndim, axis, padtype, padlen, type_for(out, dtype), "auto", device
    )
    if b.ndim + a.ndim > 2 or _without_zero_feedback(a).shape[0] > 1:
        return filtered(step, *for_each_line(step, x, _joined(b, a)), out=out)
    both_ways = partial(_both_ways, step, taps=_divided(b, a[:1]))
    if out is None or not is_mapped(x, target := as_array(out)):
        return delivered(both_ways(x), out)
    check_shape(target, x.shape)
    reaches = dict.fromkeys(range(x.ndim), 0) | {step.axes[0]: 4 * max(lengths) + (padlen or 0)}
    in_pieces(both_ways, step, x, target, reaches)
    return out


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
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.sosfiltfilt`."""
    sos, x = sections_of(sos), as_array(x)
    dtypes = (sos.dtype, x.dtype)
    step = _zero_phase(
        (), dtypes, x.ndim, axis, padtype, padlen, type_for(out, dtype), method, device
    )
    return filtered(step, *for_each_line(step, x, sos), out=out)


@memoized
def _causal(
    lengths: Shape,
    has_rows: bool,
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
    if lengths[1] == 1 and not has_rows:
        return step._replace(kind="separable")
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
    """Each filter's sections, joined."""
    sos = as_array(sos)
    if sos.ndim > 2:
        differs("SciPy takes one filter for all lines")
    if sos.ndim == 0 or sos.shape[-1] != 6 or 0 in sos.shape[-2:]:
        raise ValueError(f"sos has the shape {(*sos.shape,)}, but must have rows of 6")
    count = sos.shape[-2] if sos.ndim > 1 else 1
    at_most("the number of sections", count, MOST_SECTIONS)
    return sos.reshape(*sos.shape[:-2], 6 * count)


def _vector(coefficients: Any, name: str) -> Array:
    array = as_array(coefficients)
    if 0 in array.shape:
        raise ValueError(f"{name} has the shape {(*array.shape,)}, but must be a row of numbers")
    if array.ndim > 1:
        differs("SciPy takes one filter for all lines")
    array = array if array.ndim else array[None]
    check_taps(array.shape[-1])
    return array


def _without_zero_feedback(a: Array) -> Array:
    """A denominator such as [1, 0, 0] leaves plain taps."""
    is_row = type(a) is np.ndarray and a.ndim == 1
    return a[:1] if is_row and len(a) > 1 and not (a[1] or a[2:].any()) else a


def _joined(b: Array, a: Array) -> Array:
    if type(b) is type(a) is np.ndarray and b.ndim == a.ndim == 1:
        return np.concatenate((b, a))
    b, a = together(b, a)
    xp, lines = array_namespace(b), np.broadcast_shapes(b.shape[:-1], a.shape[:-1])
    return xp.concat([xp.broadcast_to(part, (*lines, part.shape[-1])) for part in (b, a)], axis=-1)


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


def _state_shape(step: Step, x: Array, zi: Array, kept: int) -> Shape:
    """What `zi` is broadcast to, for a state of `kept` numbers."""
    (axis,) = step.axes
    needed = (*x.shape[:axis], kept, *x.shape[axis + 1 :])
    if zi.ndim != x.ndim or any(
        length != need and (length != 1 or other == axis)
        for other, (length, need) in enumerate(zip(zi.shape, needed, strict=False))
    ):
        raise ValueError(f"zi has the shape {(*zi.shape,)}, but {needed} is needed")
    return needed


def _with_state(step: Step, x: Array, taps: Array, zi: Array) -> tuple[Array, Array]:
    """The state of a filter that is not recursive is the tail of the last call's convolution."""
    (axis,), kept = step.axes, taps.shape[0] - 1
    needed = _state_shape(step, x, zi, kept)

    # Floats would round what a 64-bit integer holds.
    is_exact = step.dtype == "int64" and is_integer(name_of(zi.dtype))
    summed = step.dtype if is_exact else inexact(step.dtype)
    full, zi = together(apply(step._replace(mode="full", dtype=summed), x, taps), zi)
    xp, zi, head = array_namespace(zi), library_of(zi).cast(zi, summed), part(axis, 0, kept)
    if not x.shape[axis]:
        full = xp.broadcast_to(zi, needed) + 0
    elif is_exact:
        # The sum saturates.
        limits = np.iinfo(summed)
        least, most = limits.min - zi * (zi < 0), limits.max - zi * (zi > 0)
        full[head] = xp.minimum(xp.maximum(full[head], least), most) + zi
    elif kept:
        full[head] += zi
    full = full if summed == step.dtype else converted(full, step.dtype)
    return full[part(axis, 0, x.shape[axis])], full[part(axis, x.shape[axis], None)]


def _both_ways(step: Step, x: Array, taps: Array) -> Array:
    """Zero phase for plain taps, as two passes, which keep taps on a GPU there."""
    (axis,), count = step.axes, taps.shape[0]
    check_reflection(x)
    x, kept = padded(step, x, 3 * max(step.lengths))
    # Each pass starts in the steady state of its first sample.
    forward = Step(
        "separable", step.axes, inexact(promoted(step.dtype, x.dtype)), "causal", place=step.place
    )
    forward = forward._replace(edges=("nearest",))
    backward = forward._replace(mode="centered", origins=((count - 1) // 2,), dtype=step.dtype)
    both = apply(backward, apply(forward, x, taps), array_namespace(taps).flip(taps))
    return both[part(axis, kept.start, kept.stop)]
