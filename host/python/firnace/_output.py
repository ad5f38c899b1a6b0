"""Results in the caller's array."""

from typing import Any

import numpy as np

from ._libraries import as_array, library_of, refuse_gradient
from ._types import Array, DType, Shape, name_of


def type_for(out: Array | None, dtype: DType | None) -> DType | None:
    """The `dtype` that a call is given, or that follows from its `out`."""
    if out is None:
        return dtype
    if not hasattr(out, "shape") or isinstance(out, type | np.dtype | np.generic):
        raise TypeError(f"out is {out!r}, but must be an array")
    name = name_of(as_array(out).dtype)
    if dtype is not None and name_of(dtype) != name:
        raise ValueError(f"out has the type {name}, but dtype is {name_of(dtype)}")
    return name


def check_shape(out: Array, shape: Shape) -> None:
    if tuple(out.shape) != tuple(shape):
        raise ValueError(f"out has the shape {(*out.shape,)}, but the result has {(*shape,)}")


def delivered(result: Array, out: Any) -> Array:
    """`out` with the result in it, if there is one."""
    if out is None or result is out:
        return result
    refuse_gradient(out)
    if library_of(out) is not library_of(result):
        raise TypeError(f"the output is a {type(out)}, but the result is a {type(result)}")
    check_shape(out, result.shape)
    out[...] = result
    return out


def can_write(out: Array, x: Array, taps: Array) -> bool:
    """Whether a plan can write there while it reads."""
    library = library_of(x)
    return (
        type(out) is type(x)
        and type(taps) in (np.ndarray, type(x))
        and not any(library.may_overlap(out, read) for read in (x, taps) if type(read) is type(x))
        and library.is_dense(out)
        and library.card(out) == library.card(x)
    )
