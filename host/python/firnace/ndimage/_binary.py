"""Binary morphology, as minima and maxima of masks."""

import operator
from itertools import count
from typing import Any, Unpack

import numpy as np
from array_api_compat import array_namespace

from .._exceptions import differs
from .._libraries import Dask, as_array, library_of, together
from .._public import public
from .._ranges import retyped
from .._types import Array, is_complex, name_of
from ._arguments import Each, axes_of, cross, result_type, stored_in
from ._windows import MAXIMUM, MINIMUM, Extras, Rank, Window, ranked, window_of


@public
def binary_erosion(
    input: Array,
    structure: Array | None = None,
    iterations: int = 1,
    mask: Array | None = None,
    output: Array | None = None,
    border_value: int = 0,
    origin: Each[int] = 0,
    brute_force: bool = False,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.binary_erosion`."""
    settings = (structure, iterations, mask, border_value, origin, axes)
    return _binary(input, [MINIMUM], output, *settings, extras)


@public
def binary_dilation(
    input: Array,
    structure: Array | None = None,
    iterations: int = 1,
    mask: Array | None = None,
    output: Array | None = None,
    border_value: int = 0,
    origin: Each[int] = 0,
    brute_force: bool = False,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.binary_dilation`."""
    settings = (structure, iterations, mask, border_value, origin, axes)
    return _binary(input, [MAXIMUM], output, *settings, extras)


@public
def binary_opening(
    input: Array,
    structure: Array | None = None,
    iterations: int = 1,
    output: Array | None = None,
    origin: Each[int] = 0,
    mask: Array | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.binary_opening`."""
    settings = (structure, iterations, mask, border_value, origin, axes)
    return _binary(input, [MINIMUM, MAXIMUM], output, *settings, extras)


@public
def binary_closing(
    input: Array,
    structure: Array | None = None,
    iterations: int = 1,
    output: Array | None = None,
    origin: Each[int] = 0,
    mask: Array | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Each[int] | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.ndimage.binary_closing`."""
    settings = (structure, iterations, mask, border_value, origin, axes)
    return _binary(input, [MAXIMUM, MINIMUM], output, *settings, extras)


def _binary(
    input: Array,
    ranks: list[Rank],
    output: Any,
    structure: Array | None,
    iterations: int,
    mask: Array | None,
    border_value: int,
    origin: Any,
    axes: Any,
    extras: Extras,
) -> Array:
    x, iterations = as_array(input), operator.index(iterations)
    # SciPy passes over an output that is only a type.
    output = (
        output if hasattr(output, "shape") and not isinstance(output, type | np.dtype) else None
    )
    if any(is_complex(name_of(array.dtype)) for array in (x, output) if array is not None):
        raise TypeError("binary morphology takes no complex numbers")
    x = library_of(x).cast(x, "bool")
    result, extras = result_type(x, None, output, extras.get("dtype")), {**extras, "dtype": None}
    if mask is not None:
        x, mask = together(x, as_array(mask))
        if tuple(mask.shape) != tuple(x.shape):
            raise RuntimeError(
                f"the mask has the shape {(*mask.shape,)}, but the input has {(*x.shape,)}"
            )
        mask = library_of(mask).cast(mask, "bool")
    if structure is None:
        structure = cross(len(axes_of(axes, x.ndim)))
    window = window_of(
        None, structure, "constant", bool(border_value), origin, axes, follows_axes=False
    )
    if 0 in window.size:
        raise RuntimeError("the structure is empty")
    for rank in ranks:
        x = _repeated(
            x, rank, window._replace(is_reflected=rank == MAXIMUM), iterations, mask, extras
        )
    return stored_in(x if result == "bool" else retyped(x, result), output)


def _repeated(
    x: Array, rank: Rank, window: Window, iterations: int, mask: Array | None, extras: Extras
) -> Array:
    """Under 1 iteration, it goes on until nothing changes."""
    is_lazy = isinstance(library_of(x), Dask)
    if iterations < 1 and is_lazy:
        raise NotImplementedError("firnace needs a number of iterations for a Dask array")
    # A look at the result waits for a GPU, so it is taken only where it may save most of the work.
    stops_early = not is_lazy and not 1 <= iterations <= max((1, *x.shape))
    is_void = type(window.footprint) is np.ndarray and not np.count_nonzero(window.footprint)
    for _ in range(iterations) if iterations >= 1 else count():
        before = x
        if is_void:
            differs("SciPy checks the other arguments of a structure of zeros too")
            x = array_namespace(x).full_like(x, rank == MINIMUM)
        else:
            x = ranked(x, rank, window, None, **extras)
        if mask is not None:
            x = array_namespace(x).where(mask, x, before)
        if stops_early and (x == before).all():
            break
    return x
