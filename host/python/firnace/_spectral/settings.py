"""What all calls for spectra share: their keywords, their windows and their axes of values."""

from collections.abc import Callable
from math import sqrt
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from .._libraries import HOST, Dask, as_array, library_of, refuse_gradient
from .._limits import at_most
from .._memo import designed, frozen
from .._native import LARGEST_FRAME
from .._output import type_for
from .._step import one_of, running
from .._types import Array, DType, chosen, is_complex, is_integer, name_of, promoted

# A function gets frames along its last axis, and returns them without their trend.
Detrend: TypeAlias = str | Callable[[Array], Array] | bool | None
TRENDS = {"constant": "constant", "c": "constant", "linear": "linear", "l": "linear"}
FLAT = frozen(np.ones(1))


class Extras(TypedDict, total=False):
    """The keywords that SciPy lacks."""

    dtype: DType | None
    method: Literal["auto", "fft"]
    device: str | None
    out: Array | None


class Result(NamedTuple):
    """The type of a result, and where host arrays are transformed."""

    dtype: str
    place: str | int


def result_of(
    precision: str,
    has_two_parts: bool,
    dtype: DType | None = None,
    method: str = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Result:
    """Without a `dtype`, the type has `precision`, or single precision if that is more."""
    one_of("method", method, ("auto", "fft"))
    name = chosen(type_for(out, dtype), _natural(precision, has_two_parts))
    if is_integer(name):
        raise TypeError(f"dtype is {name}, but spectra are floats")
    return Result(name, running(method, device)["place"])


@designed
def _natural(precision: str, has_two_parts: bool) -> str:
    name = promoted(precision, "complex64")
    return name if has_two_parts else np.finfo(name).dtype.name


class Window(NamedTuple):
    """Its values, or one for all, with the sums that scale it."""

    values: NDArray[Any]
    length: int
    total: float
    energy: float

    def scale(self, fs: float, *, is_density: bool) -> float:
        """The factor that makes powers a density, or else the mean square of a tone."""
        square = fs * self.energy if is_density else self.total**2
        return 1 / sqrt(square) if square > 0 else np.nan


def is_named(window: Any) -> bool:
    return isinstance(window, str | tuple)


@designed
def named_window(name: Any, length: int) -> Window:
    at_most("the length of a frame", length, LARGEST_FRAME)
    if name == "boxcar":
        return Window(FLAT, length, length, length)
    from scipy.signal import get_window

    # SciPy knows this ending only from 1.17 on, and it changes nothing.
    first, *parameters = name if isinstance(name, tuple) else (name,)
    first = first.removesuffix("_periodic") if isinstance(first, str) else first
    return given_window(get_window((first, *parameters) if parameters else first, length))


def given_window(window: Array) -> Window:
    values = on_host(window)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"the window has the shape {values.shape}, but must be a row")
    values = values.astype("complex128" if is_complex(name_of(values.dtype)) else "float64")
    return Window(frozen(values), values.size, abs(values.sum()), np.vdot(values, values).real)


def on_host(values: Array) -> NDArray[Any]:
    values = as_array(values)
    refuse_gradient(values)
    return library_of(values).to_host(values)


def checked_detrend(detrend: Detrend) -> str | Callable[[Array], Array]:
    if not detrend or callable(detrend):
        return detrend or ""
    return TRENDS[one_of("detrend", detrend, TRENDS)]


def frame_by_frame(detrend: Detrend) -> Detrend:
    """For those of SciPy's functions that give a function one frame of each line at a time."""
    if not callable(detrend):
        return detrend

    def each(frames: Array) -> Array:
        results = [detrend(frames[..., number, :]) for number in range(frames.shape[-2])]
        return array_namespace(frames).stack(results, axis=-2)

    return each


def counted(like: Array, count: int) -> Array:
    """0 to `count` in `float64`, beside an array. For a lazy one, NumPy holds them."""
    library = library_of(like)
    if library is HOST or isinstance(library, Dask):
        return np.arange(count, dtype=float)
    return library.cast(library.counted(0, count, like), "float64")


def frequencies(like: Array, size: int, fs: float, *, is_two_sided: bool) -> Array:
    bins = counted(like, size if is_two_sided else size // 2 + 1)
    if is_two_sided:
        bins[(size + 1) // 2 :] -= size
    return bins * (1 / (size * (1 / fs)))
