"""Filters with the caller's weights."""

from math import prod
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from .._libraries import as_array
from .._limits import check_taps
from .._memo import memoized
from .._public import public
from .._step import Method, Step
from .._types import Array, DType, Shape
from ._arguments import Each, axes_of, centered, check_origin, filtered, for_each, result_type


@public
def convolve(
    input: Array,
    weights: Array,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.convolve`."""
    return _by_kernel(
        input, weights, output, dtype, False, mode, cval, origin, axes, method, device
    )


@public
def correlate(
    input: Array,
    weights: Array,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.correlate`."""
    return _by_kernel(input, weights, output, dtype, True, mode, cval, origin, axes, method, device)


@public
def convolve1d(
    input: Array,
    weights: Array,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.convolve1d`."""
    return _by_line(input, weights, output, dtype, False, mode, cval, origin, axis, method, device)


@public
def correlate1d(
    input: Array,
    weights: Array,
    axis: int = -1,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.correlate1d`."""
    return _by_line(input, weights, output, dtype, True, mode, cval, origin, axis, method, device)


def _by_kernel(input: Array, weights: Array, output: Any, dtype: DType, *settings: Any) -> Array:
    x, taps = as_array(input), as_array(weights)
    result = result_type(x, taps, output, dtype)
    step, shape = _kernel(x.ndim, x.dtype, taps.shape, result, *settings)
    return filtered(step, x, taps if taps.ndim == len(shape) else taps.reshape(shape), output)


def _by_line(input: Array, weights: Array, output: Any, dtype: DType, *settings: Any) -> Array:
    x, taps = as_array(input), as_array(weights)
    result = result_type(x, taps, output, dtype)
    return filtered(_line(x.ndim, x.dtype, taps.shape, result, *settings), x, taps, output)


@memoized
def _kernel(
    rank: int,
    stored: DType,
    taps_shape: Shape,
    result: str,
    correlates: bool,
    mode: str,
    cval: Any,
    origin: Any,
    given_axes: Any,
    method: str,
    device: str | None,
) -> tuple[Step, Shape]:
    """Also the shape of the weights, with an axis for each of the input's."""
    axes = axes_of(given_axes, rank)
    if len(taps_shape) != len(axes) or 0 in taps_shape:
        raise RuntimeError(
            f"the weights have the shape {(*taps_shape,)}, but {len(axes)} axes are filtered"
        )
    check_taps(prod(taps_shape))
    # SciPy lays the weights along the axes in ascending order, and so the origins if all are named.
    lengths = dict(zip(sorted(axes), taps_shape, strict=True))
    order = sorted(axes) if len(axes) == rank else axes
    origins = dict(zip(order, for_each("origin", origin, len(axes)), strict=True))
    for axis, length in lengths.items():
        check_origin(origins[axis], length)

    along = [axis for axis, length in lengths.items() if length > 1] or [max(rank - 1, 0)]
    shifts, modes = [origins.get(axis, 0) for axis in along], [mode] * len(along)
    step = centered("kernel", along, shifts, modes, cval, stored, result, method, device)
    shape = tuple(lengths.get(axis, 1) for axis in range(max(rank, 1)))
    return step._replace(correlate=correlates), shape


@memoized
def _line(
    rank: int,
    stored: DType,
    taps_shape: Shape,
    result: str,
    correlates: bool,
    mode: str,
    cval: Any,
    origin: int,
    axis: int,
    method: str,
    device: str | None,
) -> Step:
    axes = [normalize_axis_index(axis, rank)]
    step = centered("separable", axes, [origin], [mode], cval, stored, result, method, device)
    if len(taps_shape) != 1 or taps_shape[0] == 0:
        raise RuntimeError(f"the weights have the shape {(*taps_shape,)}, but must be a row")
    check_origin(origin, check_taps(taps_shape[0]))
    return step._replace(correlate=correlates)
