"""The window of a rank filter, from SciPy's arguments to a step."""

import operator
import warnings
from math import isnan, prod
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from .._exceptions import STANDS_IN, differs
from .._libraries import Dask, as_array, library_of
from .._limits import check_taps
from .._memo import frozen, memoized
from .._ranges import retyped
from .._step import Step, one_of, running
from .._types import Array, DType, Shape, is_complex, is_integer, name_of
from ._arguments import axes_of, check_origin, edge_of, filtered, for_each, result_type, stored_in

Rank: TypeAlias = tuple[str, float]
MEDIAN, MINIMUM, MAXIMUM = ("median", 0), ("index", 0), ("index", -1)
WHOLE_BOX = frozen(np.ones(1, bool))


class Extras(TypedDict, total=False):
    """The keywords that SciPy lacks."""

    nan_policy: Literal["propagate", "omit"]
    dtype: DType | None
    method: Literal["auto", "direct"]
    device: str | None


class Window(NamedTuple):
    """Without a footprint it is a box of `size`."""

    footprint: Array | None
    size: Any
    mode: Any
    cval: Any
    origin: Any
    axes: Any
    # Whether its lengths go with `axes` in turn. SciPy lays others along the axes in rising order.
    follows_axes: bool
    # Whether it is turned end for end, as a dilation's is.
    is_reflected: bool = False


def window_of(
    size: Any,
    footprint: Array | None,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
    *,
    follows_axes: bool,
) -> Window:
    """Only a box `follows_axes`."""
    if footprint is None:
        if size is None:
            raise RuntimeError("the window needs a size or a footprint")
        return Window(None, size, mode, cval, origin, axes, follows_axes)
    if size is not None:
        # Programs filter warnings by their first words, so those are SciPy's.
        warnings.warn("ignoring size because footprint is set", stacklevel=4)
    footprint = as_array(footprint)
    if isinstance(library_of(footprint), Dask):
        footprint = footprint.compute()
    shape = tuple(footprint.shape)
    count = np.count_nonzero(footprint) if type(footprint) is np.ndarray else None
    if follows_axes and count == 0:
        raise ValueError("the footprint is all zeros, but needs at least one sample")
    if count and count == footprint.size:
        return Window(None, shape, mode, cval, origin, axes, follows_axes)
    return Window(
        library_of(footprint).cast(footprint, "bool"), shape, mode, cval, origin, axes, False
    )


def ranked(
    input: Array,
    rank: Rank,
    window: Window,
    output: Any,
    *,
    nan_policy: str = "propagate",
    dtype: DType | None = None,
    method: str = "auto",
    device: str | None = None,
) -> Array:
    x = as_array(input)
    stored, result = name_of(x.dtype), result_type(x, None, output, dtype)
    if is_complex(stored):
        raise TypeError("complex numbers have no order, and so no rank")
    if STANDS_IN.get():
        _note_differences(x, rank, window, stored)
    if result != stored and _fill(window.cval, stored)[0] != window.cval:
        # The result's type may hold a constant that the samples' does not.
        x, stored = library_of(x).cast(x, "float64"), "float64"
    footprint = WHOLE_BOX if window.footprint is None else window.footprint.reshape(-1)
    step = _step(
        x.ndim, stored, rank, nan_policy, method, device, window.footprint is None, *window[1:]
    )
    if type(footprint) is np.ndarray:
        _check_rank(
            rank,
            prod(step.lengths) if window.footprint is None else int(np.count_nonzero(footprint)),
        )
    if window.is_reflected and window.footprint is not None:
        footprint = footprint.flip(0) if hasattr(footprint, "flip") else footprint[::-1]
    if result == stored:
        return filtered(step, x, footprint, output)
    return stored_in(retyped(filtered(step, x, footprint, None), result), output)


def _note_differences(x: Array, rank: Rank, window: Window, stored: str) -> None:
    is_constant = "constant" in str(window.mode)
    if isnan(window.cval) or (
        is_constant and is_integer(stored) and _fill(window.cval, stored)[0] != window.cval
    ):
        differs("SciPy has its own rules for a cval that is no sample")
    if x.ndim == 1 and window.footprint is not None and rank not in (MINIMUM, MAXIMUM):
        differs("SciPy fills the holes of a footprint on a line")
    if window.is_reflected and window.axes is not None:
        differs("SciPy centres a dilation along some axes by the lengths of others")


def _check_rank(rank: Rank, count: int) -> None:
    kind, number = rank
    if not count or not (
        -100 <= number <= 100 if kind == "percentile" else -count <= number < count
    ):
        raise RuntimeError(f"there is no {kind} {number} in a window of {count} samples")


@memoized
def _step(
    dimensions: int,
    stored: str,
    rank: Rank,
    nan_policy: str,
    method: str,
    device: str | None,
    is_box: bool,
    size: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    given_axes: Any,
    follows_axes: bool,
    is_reflected: bool,
) -> Step:
    axes = axes_of(given_axes, dimensions)
    lengths: Shape = tuple(for_each("size" if is_box else "the footprint's shape", size, len(axes)))
    # SciPy's minimum and maximum pass over an axis whose size is under 1.
    lengths = tuple(
        max(int(length), 1) if follows_axes else operator.index(length) for length in lengths
    )
    if min(lengths, default=1) < 1:
        raise RuntimeError(f"the window has the shape {lengths}, but needs at least one sample")
    check_taps(max(lengths, default=1))
    if not isinstance(mode, str) and not (is_box and rank in (MINIMUM, MAXIMUM)):
        raise RuntimeError("only the minimum and the maximum over a box take a mode for each axis")
    laid = axes if follows_axes else sorted(axes)
    length_of = dict(zip(laid, lengths, strict=True))
    named = laid if len(axes) == dimensions else axes
    each = zip(
        named, for_each("origin", origin, len(axes)), for_each("mode", mode, len(axes)), strict=True
    )
    along = []
    for axis, shift, edge in sorted(each):
        length, shift, edge = length_of[axis], operator.index(shift), edge_of(edge)
        if length > 1 or not follows_axes:
            check_origin(shift := length % 2 - 1 - shift if is_reflected else shift, length)
        if length > 1:
            along.append((axis, length, shift, edge))
    axes, lengths, origins, edges = zip(
        *(along or [(max(dimensions - 1, 0), 1, 0, "nearest")]), strict=True
    )
    return Step(
        "rank",
        axes,
        stored,
        "centered",
        **running(one_of("method", method, ("auto", "direct")), device),
    )._replace(
        lengths=lengths,
        origins=origins,
        edges=edges,
        correlate=True,
        rank=rank,
        fill_bits=_fill(cval, stored)[1] if "constant" in edges else 0,
        omits_nan=one_of("nan_policy", nan_policy, ("propagate", "omit")) == "omit",
    )


def _fill(cval: Any, stored: str) -> tuple[Any, int]:
    """The constant as a sample, and its bits. Integers are truncated, as in SciPy, and saturate."""
    if stored == "bool":
        return bool(cval), int(bool(cval))
    if is_integer(stored):
        if isnan(cval):
            raise ValueError(
                f"cval is NaN, but the input has the type {stored}: ask for an output of floats"
            )
        limits = np.iinfo(stored)
        value = int(
            min(max(cval.item() if hasattr(cval, "item") else cval, limits.min), limits.max)
        )
        return value, value % (1 << limits.bits)
    with np.errstate(over="ignore"):
        number = np.array(float(cval), stored.replace("bfloat16", "float32"))
    bits = int(number.view(f"u{number.itemsize}"))
    if stored == "bfloat16":
        # Its bits are the high half of those, rounded to even.
        bits = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return float(np.array(bits << 16, "u4").view("f4")), bits
    return float(number), bits
