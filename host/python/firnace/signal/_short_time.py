"""Spectra frame by frame, their inverse, and the analytic signal."""

import operator
import warnings
from collections.abc import Callable
from math import pi
from typing import Any, Literal, Unpack

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._geometry import frame_count
from .._libraries import as_array, library_of, moveaxis
from .._output import delivered
from .._padding import part
from .._public import public_method
from .._ranges import converted
from .._spectral.forward import rows, spectra, step_of, with_margins
from .._spectral.inverse import LEAST_DIVISOR, divisors, lines
from .._spectral.settings import (
    FLAT,
    Detrend,
    Extras,
    Result,
    Window,
    counted,
    frequencies,
    is_named,
    named_window,
    result_of,
)
from .._step import Framing, one_of
from .._types import Array, inexact, is_complex, name_of, promoted
from ._spectra import Scaling, empty, framing_for, window_for

EDGES = {
    "zeros": "constant",
    "constant": "nearest",
    "even": "mirror",
    "odd": "odd",
    None: "constant",
}
QUANTITIES = {"psd": "power", "magnitude": "magnitude"}


@public_method
def spectrogram(
    x: Array,
    fs: float = 1.0,
    window: Any = ("tukey_periodic", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: Scaling = "density",
    axis: int = -1,
    mode: Literal["psd", "complex", "magnitude", "angle", "phase"] = "psd",
    **extras: Unpack[Extras],
) -> tuple[Array, Array, Array]:
    """As `scipy.signal.spectrogram`."""
    one_of("mode", mode, (*QUANTITIES, "complex", "angle", "phase"))
    if 0 in (x := as_array(x)).shape:
        return (empty(x, x.shape),) * 3
    taper = window_for(window, nperseg, x.shape[axis])
    noverlap = taper.length // 8 if noverlap is None else int(noverlap)
    framing = framing_for(taper.length, noverlap, nfft, QUANTITIES.get(mode, "complex"))
    is_density = one_of("scaling", scaling, ("density", "spectrum")) == "density"
    framing = _sided(x, taper, framing, return_onesided)._replace(
        scale=taper.scale(fs, is_density=is_density)
    )
    if mode == "psd" and not framing.is_two_sided:
        framing = framing._replace(interior=2.0)
    result = own = result_of(name_of(x.dtype), mode == "complex", **extras)
    if mode in ("angle", "phase"):
        own = result._replace(dtype=promoted(result.dtype, "complex64"))

    def finish(values: Array) -> Array:
        if own is result:
            return values
        values = array_namespace(values).atan2(values.imag, values.real)
        return converted(
            _unwrapped(values, axis % x.ndim) if mode == "phase" else values, result.dtype
        )

    f, t, values = _frames(x, fs, axis, taper, framing, detrend, own, extras.get("out"), finish)
    return f, t + taper.length / 2 / fs, values


@public_method
def stft(
    x: Array,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = False,
    return_onesided: bool = True,
    boundary: Literal["zeros", "even", "odd", "constant"] | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: Literal["spectrum", "psd"] = "spectrum",
    **extras: Unpack[Extras],
) -> tuple[Array, Array, Array]:
    """As `scipy.signal.stft`."""
    is_density = one_of("scaling", scaling, ("spectrum", "psd")) == "psd"
    edge = EDGES[one_of("boundary", boundary, EDGES)]
    if 0 in (x := as_array(x)).shape:
        return (empty(x, x.shape),) * 3
    taper = window_for(window, nperseg, x.shape[axis])
    length, margin = taper.length, taper.length // 2 if boundary else 0
    framing = framing_for(
        length, length // 2 if noverlap is None else int(noverlap), nfft, "complex"
    )
    framing = _sided(x, taper, framing, return_onesided)._replace(
        scale=taper.scale(fs, is_density=is_density), before=margin, after=margin
    )
    result = result_of(name_of(x.dtype), True, **extras)
    zeros = (length - 2 * margin - x.shape[axis]) % framing.hop % length if padded else 0
    if zeros and edge != "constant":
        # The zeros come after the reflection.
        x, step = with_margins(x, axis % x.ndim, step_of(framing, None, result, edge)[0])
        framing, edge = step.framing, "constant"
    if padded and edge == "constant" and framing.hop <= length:
        # This gives the same frames, and one plan for signals of any length.
        zeros = framing.hop - 1
    framing = framing._replace(after=framing.after + zeros)
    f, t, values = _frames(
        x, fs, axis, taper, framing, detrend, result, extras.get("out"), edge=edge
    )
    return f, t if boundary else t + length / 2 / fs, values


@public_method
def istft(
    Zxx: Array,
    fs: float = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: Literal["spectrum", "psd"] = "spectrum",
    **extras: Unpack[Extras],
) -> tuple[Array, Array]:
    """As `scipy.signal.istft`."""
    if (values := as_array(Zxx)).ndim < 2:
        raise ValueError(f"the spectra have the shape {(*values.shape,)}, but need two axes")
    xp, library = array_namespace(values), library_of(values)
    time, bins = (normalize_axis_index(int(axis), values.ndim) for axis in (time_axis, freq_axis))
    if time == bins:
        raise ValueError(f"time_axis and freq_axis are both axis {time}")
    values = moveaxis(values, (time, bins), (-2, -1))
    size = 2 * (values.shape[-1] - 1) if input_onesided else values.shape[-1]
    length = size if nperseg is None else int(nperseg)
    if length < 1:
        raise ValueError(f"nperseg is {length}, but must be at least 1")
    if nfft is None:
        nfft = length if input_onesided and length == size + 1 else size
    taper = named_window(window, length) if is_named(window) else window_for(window, length, length)
    margin, is_density = (
        length // 2 if boundary else 0,
        one_of("scaling", scaling, ("spectrum", "psd")) == "psd",
    )
    framing = framing_for(
        length, length // 2 if noverlap is None else int(noverlap), nfft, "complex"
    )._replace(
        before=margin,
        after=margin,
        is_two_sided=not input_onesided,
        scale=1 / taper.scale(fs, is_density=is_density),
        averages=True,
    )
    wanted = framing.bins
    if (missing := wanted - values.shape[-1]) > 0:
        zeros = library.cast(library.adopt(np.zeros(missing), values), name_of(values.dtype))
        values = xp.concat([values, xp.broadcast_to(zeros, (*values.shape[:-1], missing))], axis=-1)
    # The middle of a long signal repeats.
    frames = min(values.shape[-2], 2 * (length // framing.hop) + 4)
    if not (divisors(taper.values, framing, frames) > LEAST_DIVISOR).all():
        # Programs filter warnings by their first words, so those are SciPy's.
        warnings.warn("NOLA condition failed: every window is 0 at some samples", stacklevel=3)
    result = result_of(inexact(values.dtype), not input_onesided, **extras)
    x = lines(values[..., :wanted], taper.values, framing, result)
    if time != values.ndim - 1:
        x = moveaxis(x, -1, time - (bins < time))
    return counted(x, x.shape[0]) / float(fs), delivered(x, extras.get("out"))


@public_method
def hilbert(
    x: Array,
    N: int | None = None,
    axis: int = -1,
    **extras: Unpack[Extras],
) -> Array:
    """As `scipy.signal.hilbert`."""
    if is_complex(name_of((x := as_array(x)).dtype)):
        raise ValueError(f"the signal has the type {name_of(x.dtype)}, but must be real")
    axis = normalize_axis_index(axis, x.ndim)
    if (size := x.shape[axis] if N is None else operator.index(N)) < 1 or not x.shape[axis]:
        raise ValueError(f"N is {size} for {x.shape[axis]} samples, but both must be at least 1")
    length = min(size, x.shape[axis])
    framing = Framing(length, length, size, "analytic")
    result = result_of(inexact(x.dtype), True, **extras)
    # A constant has no Hilbert transform, so detrending only keeps the digits under an offset.
    step, _ = step_of(framing, length == size and "constant", result)
    analytic = rows(x[part(axis, 0, length)], axis, FLAT, step)[..., 0, :]
    return delivered(moveaxis(analytic, -1, axis), extras.get("out"))


def _sided(x: Array, taper: Window, framing: Framing, is_one_sided: bool) -> Framing:
    has_two_parts = is_complex(promoted(x.dtype, taper.values.dtype))
    if has_two_parts and is_one_sided:
        warnings.warn("Input data is complex, so the spectra are two-sided", stacklevel=4)
    return framing._replace(is_two_sided=has_two_parts or not is_one_sided)


def _frames(
    x: Array,
    fs: float,
    axis: int,
    taper: Window,
    framing: Framing,
    detrend: Detrend,
    result: Result,
    out: Array | None,
    finish: Callable[[Array], Array] = lambda values: values,
    edge: str = "constant",
) -> tuple[Array, Array, Array]:
    """The frequencies, the times of the frames from the first on, and the values."""
    own = normalize_axis_index(int(axis), x.ndim)

    def along_axis(frames: Array) -> Array:
        assert callable(detrend)
        array_namespace(frames)
        return moveaxis(detrend(moveaxis(frames, -1, axis)), axis, -1)

    step = step_of(framing, along_axis if callable(detrend) else detrend, result, edge)
    values = spectra(x, own, taper.values, *step, out, finish)
    f = frequencies(x, framing.size, fs, is_two_sided=framing.is_two_sided)
    t = counted(x, frame_count(framing, x.shape[own])) * framing.hop / float(fs)
    return f, t, values


def _unwrapped(angles: Array, axis: int) -> Array:
    xp = array_namespace(angles)
    angles = moveaxis(angles, axis, -1)
    turns = xp.round((angles[..., 1:] - angles[..., :-1]) / (2 * pi)).cumsum(-1)
    return moveaxis(
        xp.concat([angles[..., :1], angles[..., 1:] - 2 * pi * turns], axis=-1), -1, axis
    )
