"""Grey morphology with flat structures, as minima and maxima."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from .._exceptions import NotOffered, differs
from .._libraries import Torch, as_array, library_of
from .._public import public
from .._ranges import retyped
from .._types import Array, DType, name_of
from ._arguments import Each, note_reuse, result_type, stored_in
from ._windows import MAXIMUM, MINIMUM, Extras, Rank, Window, ranked, window_of


@public
def grey_erosion(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.grey_erosion`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    return _eroded(input, flat, output, extras)


@public
def grey_dilation(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.grey_dilation`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    return _dilated(input, flat, output, extras)


@public
def grey_opening(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.grey_opening`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    return _opened(input, flat, output, extras)


@public
def grey_closing(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.grey_closing`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    return _closed(input, flat, output, extras)


@public
def white_tophat(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.white_tophat`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    x = _read_twice(input, output)
    return _difference(x, _opened(x, flat, None, _inner(extras)), output, extras)


@public
def black_tophat(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.black_tophat`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    x = _read_twice(input, output)
    return _difference(_closed(x, flat, None, _inner(extras)), x, output, extras)


@public
def morphological_gradient(
    input: Array,
    size: Each[int] | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    output: Array | DType | None = None,
    mode: Each[str] = "reflect",
    cval: float = 0.0,
    origin: Each[int] = 0,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.morphological_gradient`."""
    flat = _flat(size, footprint, structure, mode, cval, origin, axes)
    x, inner = _read_twice(input, output), _inner(extras)
    dilated, eroded = _dilated(x, flat, None, inner), _eroded(x, flat, None, inner)
    return _difference(dilated, eroded, output, extras)


class Flat(NamedTuple):
    """A structure that has one height wherever its window has a sample."""

    window: Window
    height: float = 0


def _flat(size: Any, footprint: Array | None, structure: Array | None, *settings: Any) -> Flat:
    if structure is None:
        if size is None and footprint is None:
            raise ValueError("the window needs a size, a footprint or a structure")
        return Flat(window_of(size, footprint, *settings, follows_axes=True))
    structure = library_of(structure).to_host(as_array(structure))
    heights = np.unique(structure)
    if len(heights) > 1:
        raise NotOffered("firnace takes only a flat structure, whose values are all equal")
    if heights.any():
        differs("SciPy adds the height of a structure in the samples' own type")
    if not isinstance(settings[0], str):
        differs("SciPy refuses a mode for each axis beside a structure")
    size = structure.shape if footprint is None else size
    return Flat(
        window_of(size, footprint, *settings, follows_axes=False), float(heights.sum()) or 0
    )


def _read_twice(input: Array, output: Any) -> Array:
    x = as_array(input)
    note_reuse(x, output)
    if x.dtype == "bool" or not (output is None or isinstance(output, np.ndarray)):
        differs("SciPy has its own rules for the type of a difference")
    return x


def _inner(extras: Extras) -> Extras:
    """Those of a filter whose result is not the last."""
    return {**extras, "dtype": None}


def _eroded(x: Array, flat: Flat, output: Any, extras: Extras) -> Array:
    return _raised(x, MINIMUM, flat.window, -flat.height, output, extras)


def _dilated(x: Array, flat: Flat, output: Any, extras: Extras) -> Array:
    return _raised(x, MAXIMUM, flat.window._replace(is_reflected=True), flat.height, output, extras)


def _opened(x: Array, flat: Flat, output: Any, extras: Extras) -> Array:
    """The height cancels, but for the constant that the second filter meets."""
    second = Flat(flat.window._replace(cval=flat.window.cval + flat.height))
    return _dilated(_eroded(x, Flat(flat.window), None, _inner(extras)), second, output, extras)


def _closed(x: Array, flat: Flat, output: Any, extras: Extras) -> Array:
    second = Flat(flat.window._replace(cval=flat.window.cval - flat.height))
    return _eroded(_dilated(x, Flat(flat.window), None, _inner(extras)), second, output, extras)


def _raised(
    input: Array, rank: Rank, window: Window, height: float, output: Any, extras: Extras
) -> Array:
    if not height:
        return ranked(input, rank, window, output, **extras)
    x = as_array(input)
    result = result_type(x, None, output, extras.get("dtype"))
    wide: Extras = {**extras, "dtype": "float64"}
    return stored_in(retyped(ranked(x, rank, window, None, **wide) + height, result), output)


def _difference(high: Array, low: Array, output: Any, extras: Extras) -> Array:
    """In the result's type, so that a wider one holds what the samples' cannot."""
    result, library = result_type(high, None, output, extras.get("dtype")), library_of(high)
    high, low = (x if name_of(x.dtype) == result else retyped(x, result) for x in (high, low))
    if result == "bool":
        return stored_in(high ^ low, output)
    if result in ("uint16", "uint32", "uint64") and isinstance(library, Torch):
        # PyTorch does not subtract these. Signed integers wrap around to the same bits.
        signed = getattr(library.torch, result[1:])
        return stored_in((high.view(signed) - low.view(signed)).view(high.dtype), output)
    return stored_in(high - low, output)
