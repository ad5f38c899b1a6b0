"""Mean spectra: Welch's method, and what follows from it."""

import warnings
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._exceptions import differs
from .._geometry import frame_count
from .._libraries import as_array, library_of, moveaxis, together
from .._output import delivered, type_for
from .._padding import part
from .._public import public_method
from .._ranges import converted
from .._spectral.forward import rows, step_of
from .._spectral.settings import (
    Detrend,
    Extras,
    Window,
    counted,
    frame_by_frame,
    frequencies,
    given_window,
    is_named,
    named_window,
    result_of,
)
from .._step import Framing, one_of
from .._types import Array, chosen, is_complex, name_of, promoted

Scaling: TypeAlias = Literal["density", "spectrum"]
Average: TypeAlias = Literal["mean", "median"]


@public_method
def periodogram(
    x: Array,
    fs: float = 1.0,
    window: Any = "boxcar",
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: Scaling = "density",
    axis: int = -1,
    **extras: Unpack[Extras],
) -> tuple[Array, Array]:
    """As `scipy.signal.periodogram`."""
    x, window = as_array(x), "boxcar" if window is None else window
    if 0 in x.shape:
        return (empty(x, x.shape),) * 2
    axis = normalize_axis_index(axis, x.ndim)
    x = x[part(axis, 0, nfft)]
    segments = (window, x.shape[axis], 0, nfft)
    return _mean([x], fs, segments, detrend, return_onesided, scaling, axis, "mean", extras)


@public_method
def welch(
    x: Array,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: Scaling = "density",
    axis: int = -1,
    average: Average = "mean",
    **extras: Unpack[Extras],
) -> tuple[Array, Array]:
    """As `scipy.signal.welch`."""
    signals, segments = [as_array(x)], (window, nperseg, noverlap, nfft)
    return _mean(signals, fs, segments, detrend, return_onesided, scaling, axis, average, extras)


@public_method
def csd(
    x: Array,
    y: Array,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: Scaling = "density",
    axis: int = -1,
    average: Average = "mean",
    **extras: Unpack[Extras],
) -> tuple[Array, Array]:
    """As `scipy.signal.csd`."""
    signals = [as_array(x)] if y is x else list(together(as_array(x), as_array(y)))
    segments = (window, nperseg, noverlap, nfft)
    return _mean(signals, fs, segments, detrend, return_onesided, scaling, axis, average, extras)


@public_method
def coherence(
    x: Array,
    y: Array,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    axis: int = -1,
    **extras: Unpack[Extras],
) -> tuple[Array, Array]:
    """As `scipy.signal.coherence`."""
    x, y = together(as_array(x), as_array(y))
    segments, dtype = (
        (window, nperseg, noverlap, nfft),
        type_for(extras.get("out"), extras.get("dtype")),
    )
    if x.shape != y.shape:
        differs("SciPy may choose other frames for each signal")
    is_one_sided = not is_complex(promoted(x.dtype, y.dtype))
    (_, first), (_, second), (f, cross) = (
        _mean(signals, fs, segments, detrend, is_one_sided, "density", axis, "mean", extras | wide)
        for signals in ([x], [y], [x, y])
        for wide in [Extras(dtype=dtype and promoted(dtype, "complex64"), out=None)]
    )
    # In this order, no step overflows or vanishes where the powers themselves do not.
    ratio = abs(cross) / first.real * (abs(cross) / second.real)
    ratio = converted(ratio, chosen(dtype, name_of(ratio.dtype)))
    return f, delivered(ratio, extras.get("out"))


def empty(like: Array, shape: tuple[int, ...]) -> Array:
    differs("SciPy has its own rules for empty arrays")
    return counted(like, 0).reshape(shape)


def window_for(window: Any, nperseg: int | None, samples: int, depth: int = 0) -> Window:
    """A named window shrinks to the signal, as in SciPy. `depth` is that of the warning."""
    if not is_named(window):
        taper = given_window(window)
        if nperseg not in (None, taper.length) or taper.length > samples:
            sizes = f"nperseg is {nperseg} and the signal has {samples}"
            raise ValueError(f"the window has {taper.length} samples, but {sizes}")
        return taper
    length = 256 if nperseg is None else int(nperseg)
    if length < 1:
        raise ValueError(f"nperseg is {length}, but must be at least 1")
    if length > samples:
        # Programs filter warnings by their first words, so those are SciPy's.
        words = f"nperseg={length} is greater than signal length"
        warnings.warn(f"{words} {samples}, so the one frame has that length", stacklevel=4 + depth)
    return named_window(window, min(length, samples))


def framing_for(length: int, noverlap: int, nfft: int | None, quantity: str) -> Framing:
    size = length if nfft is None else int(nfft)
    if size < length or noverlap >= length:
        sizes = f"nfft is {size} and noverlap {noverlap}"
        raise ValueError(f"{sizes}, but frames of {length} must fit in one and exceed the other")
    return Framing(length, length - noverlap, size, quantity)


def _mean(
    signals: list[Array],
    fs: float,
    segments: tuple[Any, int | None, int | None, int | None],
    detrend: Detrend,
    is_one_sided: bool,
    scaling: str,
    axis: int,
    average: str,
    extras: Extras,
) -> tuple[Array, Array]:
    """`signals` are one, or the two of a cross spectrum."""
    is_cross, axis = len(signals) > 1, int(axis)
    x, own = paired(signals[0], signals[1], axis) if is_cross else (signals[0], axis)
    if 0 in x.shape or any(0 in signal.shape for signal in signals):
        shape = [length for other, length in enumerate(x.shape) if other != own % x.ndim][is_cross:]
        shape.insert(axis % (len(shape) + 1), min(signal.shape[axis] for signal in signals))
        return (empty(x, tuple(shape)),) * 2
    (window, nperseg, noverlap, nfft), own = segments, normalize_axis_index(own, x.ndim)
    taper = window_for(window, nperseg, x.shape[own], 1)
    noverlap = taper.length // 2 if noverlap is None else int(noverlap)
    if not fs > 0:
        raise ValueError(f"fs is {fs}, but must be positive")
    is_two_sided = not is_one_sided or is_complex(promoted(x.dtype, taper.values.dtype))
    is_density = one_of("scaling", scaling, ("density", "spectrum")) == "density"
    framing = framing_for(taper.length, noverlap, nfft, "cross" if is_cross else "power")._replace(
        is_two_sided=is_two_sided,
        scale=taper.scale(fs, is_density=is_density),
        interior=1.0 if is_two_sided else 2.0,
        averages=one_of("average", average, ("mean", "median")) == "mean",
    )
    result = result_of(name_of(x.dtype), is_cross, **extras)
    taps = taper.values.conj() if taper.values.dtype.kind == "c" else taper.values
    powers = rows(x, own, taps, *step_of(framing, frame_by_frame(detrend), result))
    if not framing.averages:
        powers = _median(powers, frame_count(framing, x.shape[own]))
    if powers.ndim > 1:
        powers = moveaxis(powers, -1, axis)
    return frequencies(x, framing.size, fs, is_two_sided=is_two_sided), delivered(
        powers, extras.get("out")
    )


def paired(x: Array, y: Array, axis: int) -> tuple[Array, int]:
    """Both along a new first axis, with the shorter one padded. The lines lie along the last."""
    if x.ndim != y.ndim or is_complex(name_of(x.dtype)) != is_complex(name_of(y.dtype)):
        differs("SciPy may refuse two signals of different kinds")
    xp, library, name = array_namespace(x), library_of(x), promoted(x.dtype, y.dtype)
    signals = [moveaxis(library.cast(signal, name), axis, -1) for signal in (x, y)]
    others = np.broadcast_shapes(*(tuple(signal.shape[:-1]) for signal in signals))
    samples = max(signal.shape[-1] for signal in signals)
    for number, signal in enumerate(signals):
        if missing := samples - signal.shape[-1]:
            zeros = library.cast(library.adopt(np.zeros(missing), signal), name)
            zeros = xp.broadcast_to(zeros, (*signal.shape[:-1], missing))
            signals[number] = xp.concat([signal, zeros], axis=-1)
    both = xp.stack([xp.broadcast_to(signal, (*others, samples)) for signal in signals])
    return both, both.ndim - 1


def _median(powers: Array, frames: int) -> Array:
    """Over the frames, and divided by what that is for noise whose mean is 1."""
    library, evens = library_of(powers), np.arange(2, frames, 2)
    middle = library.median(powers.real, -2)
    if is_complex(name_of(powers.dtype)):
        middle = middle + 1j * library.median(powers.imag, -2)
    return middle[..., 0, :] / float(1 - np.sum(1 / (evens * (evens + 1.0))))
