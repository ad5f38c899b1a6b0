"""Polynomials fitted by least squares: Savitzky-Golay filters, and detrending."""

import operator
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index
from numpy.polynomial import legendre
from numpy.typing import NDArray

from .._dispatch import apply
from .._exceptions import NotOffered, differs
from .._libraries import Dask, as_array, library_of, moveaxis
from .._limits import check_taps
from .._memo import designed, frozen
from .._output import delivered, type_for
from .._padding import part
from .._public import public, public_method
from .._spectral.forward import rows, step_of
from .._spectral.settings import FLAT, TRENDS, Extras, on_host, result_of
from .._step import Framing, Method, Step, one_of
from .._types import Array, DType, chosen, inexact, is_complex, name_of
from ..ndimage._arguments import centered

MODES = ("mirror", "constant", "nearest", "wrap", "interp")
# A larger matrix for the ends is applied as two thin ones.
MOST_ENTRIES = 1 << 12
# SciPy fits powers of the index, and loses its digits where those grow past this.
LARGEST_POWER = 1e8


@public
def savgol_filter(
    x: Array,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: float = 1.0,
    axis: int = -1,
    mode: Literal["mirror", "constant", "nearest", "wrap", "interp"] = "interp",
    cval: float = 0.0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.savgol_filter`."""
    x, length = as_array(x), operator.index(window_length)
    if mode == "interp" and length > x.shape[normalize_axis_index(axis, x.ndim)]:
        raise ValueError(f"window_length is {length}, but 'interp' fits within {x.shape[axis]}")
    types = (x.dtype, type_for(out, dtype), method, device)
    step, taps, ends = _smoother(length, polyorder, deriv, delta, x.ndim, axis, mode, cval, *types)
    if (length / 2) ** min(polyorder, 32) > LARGEST_POWER:
        differs("SciPy's fit loses digits at such an order")
    (axis,), fitted = step.axes, []
    # These come first, since `out` may be `x`.
    for end, first in zip(ends, (0, x.shape[axis] - length), strict=False):
        values = x[part(axis, first, first + length)]
        for product, matrix in end:
            values = apply(product, values, matrix)
        fitted.append(values)
    y = apply(step, x, taps, out=out)
    for values, first in zip(fitted, (0, x.shape[axis] - length // 2), strict=False):
        y[part(axis, first, first + length // 2)] = values
    return y


@public_method
def detrend(
    data: Array,
    axis: int = -1,
    type: Literal["linear", "constant"] = "linear",
    bp: Any = 0,
    overwrite_data: bool = False,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.signal.detrend`. It never overwrites the data."""
    x, kind = as_array(data), TRENDS[one_of("type", type, TRENDS)]
    axis, name = normalize_axis_index(axis, x.ndim), name_of(x.dtype)
    samples = x.shape[axis]
    if overwrite_data:
        differs("SciPy may overwrite the data")
    borders = [0, samples]
    if kind == "linear" and not (isinstance(bp, int) and bp == 0):
        borders = sorted({*borders, *map(operator.index, on_host(bp).ravel())})
    if borders[0] < 0 or borders[-1] > samples:
        raise ValueError(f"bp reaches from {borders[0]} to {borders[-1]}, past 0 to {samples}")
    if 0 in x.shape or name == "float16":
        raise NotOffered("firnace detrends no empty array and no float16")
    result = result_of(inexact(name), is_complex(name), **extras)

    xp, pieces = array_namespace(x), []
    for first, end in pairwise(borders):
        piece = x[part(axis, first, end)]
        if isinstance(library_of(x), Dask):
            pieces.append(_by_reductions(piece, axis, kind).astype(result.dtype))
            continue
        # Real samples go in pairs.
        length, size = end - first, end - first + (0 if is_complex(name) else (end - first) % 2)
        framing = Framing(length, length, size, "samples", is_two_sided=is_complex(result.dtype))
        frames = rows(piece, axis, FLAT, step_of(framing, kind, result)[0])
        pieces.append(moveaxis(frames[..., 0, :length], -1, axis))
    return delivered(xp.concat(pieces, axis=axis) if pieces[1:] else pieces[0], extras.get("out"))


def _by_reductions(x: Array, axis: int, kind: str) -> Array:
    """No chunk of a lazy array needs to hold a whole line."""
    x, length = x.astype(np.result_type(x.dtype, "float64")), x.shape[axis]
    x = x - x.mean(axis, keepdims=True)
    if kind == "constant" or length == 1:
        return x
    ramp = array_namespace(x).arange(length, chunks=(x.chunks[axis],)) - (length - 1) / 2
    ramp = ramp.map_blocks(library_of(x._meta).adopt, x._meta, meta=x._meta.real.ravel())
    ramp = ramp[(slice(None), *[None] * (x.ndim - 1 - axis))]
    return x - (x * ramp).sum(axis, keepdims=True) * (12 / (length * (length**2 - 1.0))) * ramp


class Smoother(NamedTuple):
    step: Step
    taps: NDArray[Any]
    # For each end that is fitted, the products that give its outputs from its window.
    ends: list[list[tuple[Step, NDArray[Any]]]]


@designed
def _smoother(
    length: int,
    order: int,
    deriv: int,
    delta: float,
    rank: int,
    axis: int,
    mode: str,
    cval: float,
    stored: DType,
    dtype: DType | None,
    method: str,
    device: str | None,
) -> Smoother:
    if is_complex(name := name_of(stored)):
        raise NotOffered("firnace fits no complex samples")
    one_of("mode", mode, MODES)
    if not 0 <= order < length or deriv < 0:
        raise ValueError(
            f"polyorder is {order} and deriv {deriv}, but they must count from 0, "
            f"and window_length {length} must exceed the first"
        )
    result = chosen(dtype, name if name == "float32" else "float64")
    axes = [normalize_axis_index(axis, rank)]
    edge, fill = ("constant", 0) if mode == "interp" else (mode, cval)
    step = centered("separable", axes, [0], [edge], fill, stored, result, method, device)
    fit, values = _fit(length, operator.index(order), operator.index(deriv))
    values, half = values / np.float64(delta) ** min(deriv, order), length // 2
    ends = []
    for own in (values[:half], values[half + 1 :]) if mode == "interp" and half else ():
        matrices = [own @ fit] if half * length <= MOST_ENTRIES else [fit, own]
        ends.append([_product(step, matrix, is_last=matrix is matrices[-1]) for matrix in matrices])
    return Smoother(step, frozen((values[half] @ fit)[::-1]), ends)


@designed
def _fit(length: int, order: int, deriv: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """From a window to its polynomial, and from that to the derivative at each end and the middle.

    Legendre's polynomials are nearly orthogonal on the window, where powers are not.
    """
    check_taps(length * (order + 1))
    unit, half = 2 / max(length - 1, 1), length // 2
    places = (np.arange(length) - (length - 1) / 2) * unit
    fit = np.linalg.pinv(legendre.legvander(places, order))
    slopes = legendre.legder(np.eye(order + 1), min(deriv, order + 1), unit)
    wanted = np.concatenate([places[:half], [0], places[length - half :]])
    return fit, legendre.legvander(wanted, len(slopes) - 1) @ slopes


def _product(like: Step, matrix: NDArray[Any], *, is_last: bool) -> tuple[Step, NDArray[Any]]:
    """A matrix times each line: the outputs of up-sampling that lie on the line's last sample."""
    count, samples = matrix.shape
    step = Step("separable", like.axes, like.dtype if is_last else "float64", "full", "direct")
    outputs = ((samples - 1) * count, samples * count)
    step = step._replace(place=like.place, up=count, outputs=outputs, is_double=True)
    return step, frozen(matrix.T[::-1])
