"""Rank filters over windows of odd lengths, with zeros past the array's ends."""

import operator
import warnings
from typing import Any, Unpack

from .._exceptions import differs
from .._libraries import as_array
from .._output import check_shape, type_for
from .._public import public
from .._types import Array, is_complex, name_of
from ..ndimage._arguments import Each, for_each
from ..ndimage._windows import MEDIAN, Extras, Rank, ranked, window_of


@public
def medfilt(
    volume: Array,
    kernel_size: Each[int] | None = None,
    *,
    out: Array | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.signal.medfilt`, for any real type. It takes `ndimage`'s keyword `nan_policy`."""
    x = as_array(volume)
    x = x if x.ndim else x[None]
    size = _odd(3 if kernel_size is None else kernel_size, x.ndim)
    if any(map(operator.gt, size, x.shape)):
        # Programs filter warnings by their first words, so those are SciPy's.
        words = "kernel_size exceeds volume extent"
        warnings.warn(f"{words}: {size} for {(*x.shape,)}, so zeros fill much of it", stacklevel=3)
    return _over_zeros(x, MEDIAN, size, None, out, extras)


@public
def medfilt2d(
    input: Array,
    kernel_size: Each[int] | None = 3,
    *,
    out: Array | None = None,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.signal.medfilt2d`, with the types and keywords of `medfilt`."""
    x = as_array(input)
    if x.ndim != 2:
        raise ValueError(f"the input has the shape {(*x.shape,)}, but must have two axes")
    return _over_zeros(
        x, MEDIAN, _odd(3 if kernel_size is None else kernel_size, 2), None, out, extras
    )


@public
def order_filter(
    a: Array, domain: Array, rank: int, *, out: Array | None = None, **extras: Unpack[Extras]
) -> Array:
    """As `scipy.signal.order_filter`, with the types and keywords of `medfilt`."""
    domain = as_array(domain)
    _odd(domain.shape, domain.ndim)
    return _over_zeros(as_array(a), ("index", operator.index(rank)), None, domain, out, extras)


def _odd(size: Any, dimensions: int) -> tuple[int, ...]:
    lengths = for_each("kernel_size", size, dimensions)
    if any(length % 2 != 1 for length in lengths):
        raise ValueError(f"the window has the shape {(*lengths,)}, but each length must be odd")
    return tuple(map(int, lengths))


def _over_zeros(
    x: Array, rank: Rank, size: Any, footprint: Array | None, out: Array | None, extras: Extras
) -> Array:
    if is_complex(name_of(x.dtype)):
        raise ValueError(f"the input has the type {name_of(x.dtype)}, which has no order")
    window = window_of(size, footprint, "constant", 0, 0, None, follows_axes=False)
    if x.dtype == "bool":
        differs("SciPy refuses booleans")
    if out is not None:
        check_shape(out, x.shape)
    return ranked(x, rank, window, out, **extras | {"dtype": type_for(out, extras.get("dtype"))})
