"""Causal and zero-phase filters, from polynomials or second-order sections."""

import operator
import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._dispatch import apply, untraced
from .._libraries import as_array, converted, library_of, refuse_gradient, together
from .._step import Method, Step, memoized, one_of, running
from .._types import Array, DType, Shape, chosen, inexact, is_integer, name_of, promoted

Padding: TypeAlias = Literal["odd", "even", "constant"] | None
NO_STATE = (
    "firnace takes no zi for a recursive filter: carry the state from chunk to chunk with "
    "firnace.Plan.sections(sos).stream(), or call SciPy"
)


@untraced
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
    lengths = (b.shape[0], a.shape[0])
    step = _causal(lengths, dtypes, x.ndim, axis, dtype, method, device)
    if step.kind == "recursive":
        if zi is not None:
            raise NotImplementedError(NO_STATE)
        return apply(step, x, _joined(b, a))
    taps = _divided(b, a)
    return apply(step, x, taps) if zi is None else _with_state(step, x, taps, zi)


@untraced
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


@untraced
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
    return apply(step, x, _joined(b, a))


@untraced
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
    sos = as_array(sos)
    if sos.ndim not in (1, 2) or sos.shape[-1] != 6:
        raise ValueError(f"sos has the shape {(*sos.shape,)}, but must have rows of 6")
    return sos.reshape(-1)


def _vector(coefficients: Any, name: str) -> Array:
    array = as_array(coefficients)
    if array.ndim > 1 or 0 in array.shape:
        raise ValueError(f"{name} has the shape {(*array.shape,)}, but must be a row of numbers")
    return array if array.ndim else array[None]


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

    def part(start: int | None, stop: int | None) -> tuple[slice, ...]:
        return (*[slice(None)] * axis, slice(start, stop))

    floats = inexact(step.dtype)
    full, zi = together(apply(step._replace(mode="full", dtype=floats), x, taps), zi)
    zi = library_of(zi).cast(zi, floats)
    if x.shape[axis]:
        full[part(0, kept)] += zi
    else:
        full = array_namespace(zi).broadcast_to(zi, needed) + 0
    full = full if name_of(full.dtype) == step.dtype else converted(full, step.dtype)
    return full[part(0, x.shape[axis])], full[part(x.shape[axis], None)]
