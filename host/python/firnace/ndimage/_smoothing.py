"""Gaussian and box filters, as a pass along each axis."""

import operator
from collections.abc import Iterator
from math import isnan
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from .._exceptions import differs
from .._libraries import as_array
from .._limits import MOST_SMOOTHING_TAPS, at_most
from .._memo import designed
from .._native import HIGHEST_DERIVATIVE, MOST_TAPS
from .._public import public
from .._step import Method
from .._types import Array, DType, Shape
from ._arguments import (
    Each,
    axes_of,
    check_origin,
    edge_of,
    for_each,
    result_type,
    rounded,
)
from ._passes import Pass, Steps, run_passes, steps_of

# SciPy passes over an axis whose sigma is no larger.
LEAST_SIGMA = 1e-15


@public
def gaussian_filter(
    input: Array,
    sigma: Each[float],
    order: Each[int] = 0,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Each[int | None] = None,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.gaussian_filter`."""
    x = as_array(input)
    result = rounded(result_type(x, None, output, dtype))
    settings = (mode, cval, truncate, radius, axes, method, device)
    return run_passes(gaussian_steps(x, sigma, order, result, *settings), x, output)


def gaussian_steps(
    x: Array,
    sigma: Each[float],
    order: Each[int],
    result: str,
    mode: Each[str],
    cval: complex,
    truncate: float = 4.0,
    radius: Each[int | None] = None,
    axes: Each[int] | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Steps:
    shared = (cval, x.dtype, result, method, device)
    return _gaussian(x.shape, axes, sigma, order, mode, truncate, radius, *shared)


@public
def gaussian_filter1d(
    input: Array,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Array | DType | None = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.gaussian_filter1d`."""
    x = as_array(input)
    if sigma <= LEAST_SIGMA:
        differs("SciPy divides by such a sigma")
    if sigma < 0:
        raise ValueError(f"sigma is {sigma}, but must not be negative")
    axis = normalize_axis_index(axis, x.ndim)
    shared = (cval, x.dtype, rounded(result_type(x, None, output, dtype)), method, device)
    return run_passes(
        _gaussian(x.shape, axis, sigma, order, mode, truncate, radius, *shared), x, output
    )


@public
def uniform_filter(
    input: Array,
    size: Each[int] = 3,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: complex = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
) -> Array:
    """As `scipy.ndimage.uniform_filter`."""
    x = as_array(input)
    shared = (cval, x.dtype, rounded(result_type(x, None, output, dtype)), method, device)
    return run_passes(_uniform(x.shape, axes, size, mode, origin, *shared), x, output)


@public
def uniform_filter1d(
    input: Array,
    size: int,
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
    """As `scipy.ndimage.uniform_filter1d`."""
    x = as_array(input)
    axis = normalize_axis_index(axis, x.ndim)
    if operator.index(size) < 1:
        raise RuntimeError(f"size is {size}, but must be at least 1")
    check_origin(origin, size)
    shared = (cval, x.dtype, rounded(result_type(x, None, output, dtype)), method, device)
    return run_passes(_uniform(x.shape, axis, size, mode, origin, *shared), x, output)


@designed
def _gaussian(
    shape: Shape,
    given_axes: Any,
    sigma: Any,
    order: Any,
    mode: Any,
    truncate: float,
    radius: Any,
    *shared: Any,
) -> Steps:
    axes = axes_of(given_axes, len(shape))
    each = _by_axis(axes, sigma=sigma, order=order, radius=radius, mode=mode)
    passes = [
        _folded(
            Pass(axis, _checked_bell(sigma, order, truncate, radius, shape[axis]), mode),
            shape[axis],
        )
        for axis, sigma, order, radius, mode in each
        if _number("sigma", sigma) > LEAST_SIGMA
    ]
    return steps_of(passes, len(shape), *shared)


def _checked_bell(
    sigma: Any, order: int, truncate: float, radius: Any, samples: int
) -> NDArray[np.float64]:
    sigma = float(sigma)
    reach = _number("truncate * sigma", truncate * sigma) if radius is None else radius
    _check_length(2 * reach + 1, samples)
    radius = int(reach + 0.5) if radius is None else radius
    if not isinstance(radius, (int, Integral)) or radius < 0 or order < 0:
        raise ValueError(f"radius is {radius} and order is {order}, but both must count from 0")
    at_most("the order", order, HIGHEST_DERIVATIVE)
    return _bell(sigma, operator.index(order) if order else 0, int(radius))


@designed
def _bell(sigma: float, order: int, radius: int) -> NDArray[np.float64]:
    """A Gaussian, or its derivative. The axes of a filter, and the terms of a sum, share these."""
    deviations = np.arange(-radius, radius + 1.0) / sigma
    bell: NDArray[np.float64] = np.exp(deviations * deviations * -0.5)
    bell /= np.add.reduce(bell)
    if not order:
        return bell
    # Hermite's polynomials, by their recurrence.
    lower: Any = 1.0
    hermite = deviations
    for degree in range(1, order):
        lower, hermite = hermite, deviations * hermite - degree * lower
    bell *= hermite * (-1 / sigma) ** order
    return bell


@designed
def _uniform(
    shape: Shape, given_axes: Any, size: Any, mode: Any, origin: Any, *shared: Any
) -> Steps:
    axes = axes_of(given_axes, len(shape))
    passes = []
    for axis, length, edge, shift in _by_axis(axes, size=size, mode=mode, origin=origin):
        if _number("size", length) > 1:
            _check_length(length, shape[axis])
            check_origin(shift, taps := int(length))
            # SciPy correlates, which places an even filter one further along.
            box = Pass(axis, np.full(taps, 1 / taps), edge, taps % 2 - 1 - shift)
            passes.append(_folded(box, shape[axis]))
    return steps_of(passes, len(shape), *shared)


def _by_axis(axes: Shape, **settings: Any) -> Iterator[tuple[Any, ...]]:
    """Each axis with its own value of each setting."""
    count = len(axes)
    return zip(
        axes, *[for_each(name, value, count) for name, value in settings.items()], strict=True
    )


def _number(name: str, value: Any) -> Any:
    if not isinstance(value, int) and isnan(value):
        raise ValueError(f"{name} is NaN, but must be a number")
    return value


def _check_length(taps: float, samples: int) -> None:
    if taps > MOST_SMOOTHING_TAPS:
        limit = min(max(MOST_SMOOTHING_TAPS, 2 * samples), MOST_TAPS)
        at_most(f"the number of taps for {samples} samples", taps, limit)


def _folded(whole: Pass, samples: int) -> Pass:
    """A filter that is longer than its axis, with the taps that meet one sample added up."""
    count = len(whole.taps)
    if not 1 < 2 * samples + 1 < count:
        return whole
    samples, lags = int(samples), np.arange(count) - (count // 2 + whole.origin)
    distances = abs(lags)
    periods = {"wrap": samples, "reflect": 2 * samples, "mirror": max(2 * samples - 2, 1)}
    if period := periods.get(edge_of(whole.mode)):
        distances = (distances + period // 2) % period - period // 2
    places = np.sign(lags) * distances.clip(max=samples)
    first = int(places.min())
    # Both sides are summed alike, so that a derivative's taps still cancel without rounding.
    later, earlier = (
        np.bincount((places - first)[::way], (whole.taps * side)[::way])
        for way, side in ((1, lags >= 0), (-1, lags < 0))
    )
    taps = (later + earlier).astype("float64", copy=False)
    return whole._replace(taps=taps, origin=-first - len(taps) // 2)
