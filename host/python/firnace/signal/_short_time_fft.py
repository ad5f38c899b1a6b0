"""SciPy's class for short-time spectra. It imports `scipy.signal`, which takes a second."""

from math import sqrt
from typing import Any, Literal, TypeAlias, Unpack

import scipy.signal
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._libraries import as_array, moveaxis, together
from .._output import delivered
from .._padding import part
from .._public import public_method
from .._spectral.forward import spectra, step_of
from .._spectral.inverse import lines
from .._spectral.settings import Detrend, Extras, frame_by_frame, result_of
from .._step import Framing, one_of
from .._types import Array, is_complex, name_of
from ._spectra import paired

Padding: TypeAlias = Literal["zeros", "edge", "even", "odd"]
EDGES = {"zeros": "constant", "edge": "nearest", "even": "mirror", "odd": "odd"}


class ShortTimeFFT(scipy.signal.ShortTimeFFT):  # type: ignore[misc]
    """As `scipy.signal.ShortTimeFFT`, with its settings and axes, for any array.

    As there, results are in double precision. `dtype="complex64"` or `"float32"` makes them single.
    """

    @public_method
    def stft(
        self,
        x: Array,
        p0: int | None = None,
        p1: int | None = None,
        *,
        k_offset: int = 0,
        padding: Padding = "zeros",
        axis: int = -1,
        **extras: Unpack[Extras],
    ) -> Array:
        """The complex spectra of the slices `p0` to `p1`."""
        return _slices(self, [x], None, (p0, p1, k_offset), padding, axis, "complex", extras)

    @public_method
    def stft_detrend(
        self,
        x: Array,
        detr: Detrend,
        p0: int | None = None,
        p1: int | None = None,
        *,
        k_offset: int = 0,
        padding: Padding = "zeros",
        axis: int = -1,
        **extras: Unpack[Extras],
    ) -> Array:
        """`stft` of slices that have lost their trends."""
        return _slices(self, [x], detr, (p0, p1, k_offset), padding, axis, "complex", extras)

    @public_method
    def spectrogram(
        self,
        x: Array,
        y: Array | None = None,
        detr: Detrend = None,
        *,
        p0: int | None = None,
        p1: int | None = None,
        k_offset: int = 0,
        padding: Padding = "zeros",
        axis: int = -1,
        **extras: Unpack[Extras],
    ) -> Array:
        """The powers of the spectra of `x`, or those spectra times the conjugate of `y`'s."""
        slices = (p0, p1, k_offset)
        if y is None or y is x:
            return _slices(self, [x], detr, slices, padding, axis, "power", extras)
        x, y = together(as_array(x), as_array(y))
        if x.shape == y.shape:
            return _slices(self, [y, x], detr, slices, padding, axis, "cross", extras)
        first, second = (
            _slices(self, [one], detr, slices, padding, axis, "complex", extras | {"out": None})
            for one in (x, y)
        )
        return delivered(first * second.conj(), extras.get("out"))

    @public_method
    def istft(
        self,
        S: Array,
        k0: int = 0,
        k1: int | None = None,
        *,
        f_axis: int = -2,
        t_axis: int = -1,
        **extras: Unpack[Extras],
    ) -> Array:
        """The samples `k0` to `k1`, from the spectra of all slices."""
        values = as_array(S)
        xp, least = array_namespace(values), self.m_num - self.m_num_mid
        time, bins = (normalize_axis_index(axis, values.ndim) for axis in (t_axis, f_axis))
        frames = values.shape[time]
        if time == bins or values.shape[bins] != self.f_pts or frames < self.p_num(least):
            raise ValueError(
                f"the spectra have the shape {(*values.shape,)}, but need {self.f_pts} bins "
                f"along f_axis and at least {self.p_num(least)} slices along another, t_axis"
            )
        end = (frames - 1) * self.hop + self.k_min + self.m_num
        k1 = end if k1 is None else k1
        if not self.k_min <= k0 <= k1 - least <= end - least:
            raise ValueError(
                f"k0 is {k0} and k1 is {k1}, but they must lie from {self.k_min} to {end}, "
                f"and at least {least} apart"
            )
        # Only the slices over those samples are transformed.
        first = max((k0 - self.k_min - self.m_num) // self.hop + 1, 0)
        stop = min(-((self.k_min - k1) // self.hop), frames)
        framing = _framing(self, "complex")
        framing = framing._replace(
            before=k0 - self.k_min - first * self.hop,
            after=end - (frames - stop) * self.hop - k1,
            interior=1 / framing.interior,
        )
        values = moveaxis(values, (time, bins), (-2, -1))[..., first:stop, :]
        if self.fft_mode == "centered":
            values = xp.roll(values, -(self.mfft // 2), axis=-1)
        x = lines(
            values, self.dual_win, framing, result_of("float64", framing.is_two_sided, **extras)
        )
        return delivered(moveaxis(x, -1, bins if bins < x.ndim else time), extras.get("out"))


# These are not methods, since `install` puts those above in SciPy's own class.
def _framing(own: Any, quantity: str) -> Framing:
    interior = 1.0
    if own.fft_mode == "onesided2X":
        interior = 2.0 if own.scaling == "psd" else 4.0
    origin = 0 if own.phase_shift is None else (own.phase_shift + own.m_num_mid) % own.m_num
    return Framing(own.m_num, int(own.hop), int(own.mfft), quantity)._replace(
        is_two_sided=not own.onesided_fft,
        interior=sqrt(interior) if quantity == "complex" else interior,
        time_origin=int(origin) if quantity == "complex" else 0,
    )


def _slices(
    own: Any,
    signals: list[Array],
    detrend: Detrend,
    slices: tuple[Any, Any, int],
    padding: str,
    axis: int,
    quantity: str,
    extras: Extras,
) -> Array:
    x = as_array(signals[0])
    axis = along = normalize_axis_index(axis, x.ndim)
    if len(signals) > 1:
        x, along = paired(x, signals[1], axis)
    if own.onesided_fft and is_complex(name_of(x.dtype)):
        raise ValueError(f"the signal is complex, so fft_mode cannot be {own.fft_mode!r}")
    if detrend is not None and not (callable(detrend) or isinstance(detrend, str)):
        raise ValueError(f"detr is {detrend!r}, but must be a name, a function or None")
    edge, samples = EDGES[one_of("padding", padding, EDGES)], x.shape[along]
    first, end = own.p_range(samples, *slices[:2])
    low = int(first * own.hop - own.m_num_mid + slices[2])
    high = int(low + (end - first - 1) * own.hop + own.m_num)
    # SciPy reflects no more of the signal than this.
    start = min(max(low, 0), samples - 1)
    stop = max(min(high + own.hop, samples), start + 1)
    framing = _framing(own, quantity)._replace(before=start - low, after=high - stop)
    step = step_of(
        framing,
        frame_by_frame(detrend),
        result_of("float64", quantity != "power", **extras),
        edge,
    )
    half = own.mfft // 2 * (own.fft_mode == "centered")

    def finish(values: Array) -> Array:
        values = moveaxis(values, along - len(signals) + 1, axis)
        return array_namespace(values).roll(values, half, axis=axis) if half else values

    x = x[part(along, start, stop)]
    return spectra(x, along, own.win.conj(), *step, extras.get("out"), finish)


ShortTimeFFT.__module__ = "firnace.signal"
