"""Taps on the host that are not finite. A plan refuses them, but SciPy gives NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from ._libraries import library_of
from ._ranges import converted
from ._step import Step
from ._types import Array, inexact


def stand_in(step: Step, taps: NDArray[Any]) -> NDArray[Any]:
    """Taps that a plan takes in their place. They are the same array if all are finite."""
    is_finite = np.isfinite(taps)
    if is_finite.all():
        return taps
    if not step.is_recursive:
        return np.where(is_finite, taps, np.zeros((), taps.dtype))
    # Zeros among the other coefficients could make a filter that does not decay.
    identity = np.zeros_like(taps)
    if step.kind == "sections":
        identity[..., ::6], identity[..., 3::6] = 1, taps[..., 3::6]
    else:
        identity[..., [0, step.lengths[0]]] = 1
    return np.where(is_finite.all(-1, keepdims=True), taps, identity)


def with_nans(
    run: Callable[..., Array], step: Step, x: Array, taps: NDArray[Any], state: Array | None
) -> Array:
    """The step's result, with NaN wherever such a tap meets a sample."""
    result = run(step._replace(dtype=inexact(step.dtype)), x, stand_in(step, taps), state=state)
    if step.is_recursive:
        lines = tuple(1 if axis in step.axes else length for axis, length in enumerate(x.shape))
        is_bad = library_of(x).adopt(np.resize(~np.isfinite(taps).all(-1), lines), x)
        if state is not None:
            state[is_bad.reshape(state.shape[:-1])] = np.nan
        return converted(array_namespace(result).where(is_bad, np.nan, result), step.dtype)
    if step.kind == "bands" or len(step.lengths) > 1:
        return converted(result * np.nan, step.dtype)
    shape = tuple(length if axis in step.axes else 1 for axis, length in enumerate(x.shape))
    ones = library_of(x).empty(shape, "float64", x)
    ones[...] = 1
    # An edge rule gives samples too. Without one, the signal just ends.
    counting = step._replace(dtype="float64", fill=(float(bool(step.edges)), 0.0), shift=None)
    meetings = run(counting, ones, np.where(np.isfinite(taps), 0.0, 1.0))
    return converted(array_namespace(result).where(meetings > 0.5, np.nan, result), step.dtype)
