"""Median, rank, minimum and maximum filters."""

import operator
from typing import Unpack

from .._public import public
from .._types import Array, DType
from ._arguments import Each, check_origin
from ._windows import MAXIMUM, MEDIAN, MINIMUM, Extras, Window, ranked, window_of


@public
def median_filter(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.median_filter`."""
    window = window_of(size, footprint, mode, cval, origin, axes, follows_axes=False)
    return ranked(input, MEDIAN, window, output, **extras)


@public
def rank_filter(
    input: Array,
    rank: int,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.rank_filter`."""
    window = window_of(size, footprint, mode, cval, origin, axes, follows_axes=False)
    return ranked(input, ("index", operator.index(rank)), window, output, **extras)


@public
def percentile_filter(
    input: Array,
    percentile: float,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.percentile_filter`."""
    window = window_of(size, footprint, mode, cval, origin, axes, follows_axes=False)
    return ranked(input, ("percentile", float(percentile)), window, output, **extras)


@public
def minimum_filter(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.minimum_filter`."""
    window = window_of(size, footprint, mode, cval, origin, axes, follows_axes=True)
    return ranked(input, MINIMUM, window, output, **extras)


@public
def maximum_filter(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.maximum_filter`."""
    window = window_of(size, footprint, mode, cval, origin, axes, follows_axes=True)
    return ranked(input, MAXIMUM, window, output, **extras)


@public
def minimum_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.minimum_filter1d`."""
    return ranked(input, MINIMUM, _line(size, axis, mode, cval, origin), output, **extras)


@public
def maximum_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.maximum_filter1d`."""
    return ranked(input, MAXIMUM, _line(size, axis, mode, cval, origin), output, **extras)


def _line(size: int, axis: int, mode: str, cval: float, origin: int) -> Window:
    if operator.index(size) < 1:
        raise RuntimeError(f"size is {size}, but must be at least 1")
    check_origin(origin, size)
    return window_of(size, None, mode, cval, origin, operator.index(axis), follows_axes=True)
