"""Conversions that keep values within the range of their new type."""

from functools import cache

import numpy as np
from array_api_compat import array_namespace

from ._exceptions import TRUNCATES, differs
from ._libraries import library_of
from ._types import Array, is_integer, name_of


def converted(x: Array, name: str) -> Array:
    """Floats as the type `name`. Integers round to nearest even, saturate, and take NaN as 0."""
    library = library_of(x)
    if not is_integer(name):
        return library.cast(x, name)
    xp = np if type(x) is np.ndarray else array_namespace(x)
    if name == "bool":
        return abs(x) > 0.5
    least, top, most = _bounds(name_of(x.dtype), name)
    # The namespace's `clip` would wait for a CuPy array.
    clipped = x.clip(least, top)
    if type(clipped) is np.ndarray:
        # Each new array would cost more than its arithmetic.
        np.copyto(np.rint(clipped, out=clipped), 0, where=np.isnan(clipped))
    else:
        clipped = xp.round(xp.where(xp.isnan(x), 0.0, clipped))
    clipped = library.cast(clipped, name)
    if int(top) == most:
        return clipped
    # PyTorch has few operations on unsigned integers, so this goes by the same bits in `int64`.
    clipped, most = library.cast(clipped, "int64"), -1 if name == "uint64" else most
    return library.cast(xp.where(x > top, xp.full_like(clipped, most), clipped), name)


@cache
def _bounds(floats: str, integers: str) -> tuple[float, float, int]:
    """The least integer, the largest that is also such a float, and the largest."""
    limits = np.iinfo(integers)
    top = np.floor(np.nextafter(np.dtype(floats).type(limits.max + 1), 0))
    return float(limits.min), float(top), limits.max


def retyped(x: Array, name: str) -> Array:
    """Numbers as the type `name`. They saturate, and floats are rounded."""
    library = library_of(x)
    if not is_integer(name):
        return library.cast(x, name)
    stored = name_of(x.dtype)
    if not is_integer(stored) or not np.can_cast(stored, name):
        differs(TRUNCATES)
    if not is_integer(stored):
        return converted(x, name)
    if "int" in stored and "int" in name and not np.can_cast(stored, name):
        own, other = np.iinfo(stored), np.iinfo(name)
        x = x.clip(max(own.min, other.min), min(own.max, other.max))
    return library.cast(x, name)
