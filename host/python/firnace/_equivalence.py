"""Whether a step on host arrays gives SciPy's result, but for rounding."""

from math import isfinite, isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._exceptions import STANDS_IN, TRUNCATES, differs
from ._integers import magnitudes, peak_of
from ._step import Step
from ._types import HALVES, Array, is_integer, name_of

# SciPy's `ndimage` takes weights under 2^-52 for 0, and those that differ by less for equal.
FAINTEST_WEIGHTS, DROPPED_WEIGHT = 1e-6, 2.0**-52
LARGEST_WHOLE = 1 << 53


def check(step: Step, x: NDArray[Any], taps: NDArray[Any]) -> None:
    stored = name_of(x.dtype)
    if stored in HALVES or step.dtype in HALVES or not x.size:
        differs("SciPy has its own rules for half floats and empty arrays")
    if step.kind == "rank" or (step.kind == "kernel" and step.is_of_ndimage):
        for number, axis in enumerate(step.axes):
            if step.taps_along(number, taps.shape) > 2 * x.shape[axis]:
                differs("SciPy reflects otherwise under a window twice as long as the array")
    if step.kind == "rank":
        if not is_integer(stored) and isnan(x.min()):
            differs("SciPy's rank of a window depends on where its NaNs lie")
        if stored.endswith("int64") and peak_of(x) > LARGEST_WHOLE:
            differs("SciPy rounds integers to float64")
        return
    largest = float(abs(taps).max())
    if not isfinite(largest + sum(step.fill)) or (
        step.is_of_ndimage and largest < FAINTEST_WEIGHTS
    ):
        differs("SciPy has its own rules for coefficients that are tiny or not finite")
    if step.padding == "odd":
        check_reflection(x)
    if is_integer(step.dtype):
        _check_integers(step, x, taps)
    elif not is_integer(stored) and not _is_finite(x):
        is_plain = step.is_recursive or (step.up == step.down == 1 and step.method != "fft")
        is_dropped = (
            step.is_of_ndimage
            and step.kind == "kernel"
            and abs(taps[taps != 0]).min() <= DROPPED_WEIGHT
        )
        if step.is_spectral or is_dropped or not is_plain or np.isinf(x).any():
            differs("SciPy spreads an infinity or a NaN otherwise")


def check_reflection(x: Array) -> None:
    """SciPy reflects samples through an end in their own type."""
    if not (STANDS_IN.get() and is_integer(stored := name_of(x.dtype)) and x.size):
        return
    low, high, limits = int(x.min()), int(x.max()), np.iinfo(stored.replace("bool", "int8"))
    if 2 * low - high < limits.min or 2 * high - low > limits.max:
        differs("SciPy's padding wraps around in the samples' type")


def _is_finite(x: NDArray[Any]) -> bool:
    if x.dtype.kind == "c":
        return bool(np.isfinite(x).all())
    return isfinite(x.min()) and isfinite(x.max())


def _check_integers(step: Step, x: NDArray[Any], taps: NDArray[Any]) -> None:
    """SciPy's are exact only if they are whole numbers that fit, after each pass."""
    known, fill = magnitudes(step, taps), step.fill[0]
    if "int" in step.dtype and x.dtype.kind in "biu" and known and known.unit == 1 and not fill % 1:
        low, high = min(int(x.min()), fill), max(int(x.max()), fill)
        limits, has_signs = np.iinfo(step.dtype), low < 0 or taps.min() < 0
        fits = known.total * max(high, -low) <= min(limits.max, LARGEST_WHOLE)
        if fits and not (has_signs and limits.min == 0):
            return
    differs(TRUNCATES)
