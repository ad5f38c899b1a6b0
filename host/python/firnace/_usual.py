"""Which arguments have a form that SciPy surely takes. firnace's own functions take more."""

import re
from collections.abc import Callable
from functools import cache
from inspect import signature
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from ._exceptions import differs

Test: TypeAlias = Callable[[Any], bool]
# SciPy's `ndimage` passes these on to `gaussian_filter`.
PASSED_ON = ["truncate", "radius"]


def _is_integer(value: Any) -> bool:
    return value is None or type(value) is int or isinstance(value, np.integer)


def _is_real(value: Any) -> bool:
    return isinstance(value, float | np.float32) or (value is not None and _is_integer(value))


def _each(test: Test) -> Test:
    """For one value, or for one along each axis."""

    def passes(value: Any) -> bool:
        if isinstance(value, tuple | list | range) or (type(value) is np.ndarray and value.ndim):
            return len(value) > 0 and all(map(test, value))
        return test(value)

    return passes


def _is_window(value: Any) -> bool:
    name = value[0] if type(value) is tuple and value else value
    return isinstance(name, str) or (type(value) is not tuple and np.ndim(value) == 1)


def _is_not_of(*dtypes: str) -> Test:
    return lambda value: np.asarray(value).dtype not in dtypes


# The first pattern that a parameter matches, as in "signal.welch:nperseg", gives its test.
FORMS: dict[str, Test] = {
    r"1d:sigma|:(delta|percentile|truncate|fs)": _is_real,
    r":sigma": _each(_is_real),
    r"poly:cval": lambda value: value is None or _is_real(value),
    r":cval": lambda value: isinstance(value, bool | np.bool_) or _is_real(value),
    r":fillvalue": np.isscalar,
    r":border_value": lambda value: isinstance(value, int | np.integer),
    r"1d:(size|origin|order|radius)|:(axis|nperseg|padlen|[pk][01]|k_offset)": _is_integer,
    # These take a negative axis only in a sequence.
    r"(median_filter|rank_filter|percentile_filter|binary_erosion):axes": lambda value: (
        value is None or value >= 0 if _is_integer(value) else _each(_is_integer)(value)
    ),
    r":(size|kernel_size|origin|order|radius|axes|bp)": _each(_is_integer),
    r"(signal.*|1d):mode": lambda value: isinstance(value, str) and value != "causal",
    r":window": _is_window,
    r":(detrend|detr)": lambda value: value is None or value is False or bool(value),
    r"filtfilt:(a|sos)": _is_not_of("bool", "float16"),
    r"binary.*:(input|mask)": _is_not_of("float16", "complex64", "complex128"),
    r"(welch|\.spectrogram|coherence|FFT.*):[xyS]": lambda value: (
        type(value) in (np.ndarray, np.memmap, NoneType)
    ),
}


def check_forms(
    name: str, theirs: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> None:
    """Leaves a call to SciPy unless each of its arguments is usual, so that SciPy may refuse it."""
    tests = _tests(name, theirs)
    for parameter, value in (*zip(tests, arguments, strict=False), *keywords.items()):
        if parameter not in tests or ((test := tests[parameter]) and not test(value)):
            differs(f"SciPy may refuse this {parameter}")


@cache
def _tests(name: str, theirs: Callable[..., Any]) -> dict[str, Test | None]:
    """For each of SciPy's parameters, in their order."""

    def test_of(whole: str) -> Test | None:
        return next(
            (test for ending, test in FORMS.items() if re.search(f"({ending})$", whole)), None
        )

    parameters = [*signature(theirs).parameters]
    if "kwargs" in parameters:
        parameters += PASSED_ON
    return {parameter: test_of(f"{name}:{parameter}") for parameter in parameters}
