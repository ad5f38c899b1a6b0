"""SciPy's class for short-time spectra. It imports `scipy.signal`, which takes a second."""

from math import sqrt
from typing import Any, Literal, TypeAlias, Unpack

import scipy.signal
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index

from .._libraries import as_array, together
from .._public import public_method
from .._spectral.forward import rows, step_of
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
        return self._slices([x], None, (p0, p1, k_offset), padding, axis, "complex", extras)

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
        return self._slices([x], detr, (p0, p1, k_offset), padding, axis, "complex", extras)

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
            return self._slices([x], detr, slices, padding, axis, "power", extras)
        x, y = together(as_array(x), as_array(y))
        if x.shape == y.shape:
            return self._slices([y, x], detr, slices, padding, axis, "cross", extras)
        first, second = (
            self._slices([one], detr, slices, padding, axis, "complex", extras) for one in (x, y)
        )
        return first * second.conj()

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
        spectra = as_array(S)
        xp, least = array_namespace(spectra), self.m_num - self.m_num_mid
        time, bins = (normalize_axis_index(axis, spectra.ndim) for axis in (t_axis, f_axis))
        frames = spectra.shape[time]
        if time == bins or spectra.shape[bins] != self.f_pts or frames < self.p_num(least):
            raise ValueError(
                f"the spectra have the shape {(*spectra.shape,)}, but need {self.f_pts} bins "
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
        framing = self._framing("complex")
        framing = framing._replace(
            before=k0 - self.k_min - first * self.hop,
            after=end - (frames - stop) * self.hop - k1,
            interior=1 / framing.interior,
        )
        spectra = xp.moveaxis(spectra, (time, bins), (-2, -1))[..., first:stop, :]
        if self.fft_mode == "centered":
            spectra = xp.roll(spectra, -(self.mfft // 2), axis=-1)
        x = lines(
            spectra, self.dual_win, framing, result_of("float64", framing.is_two_sided, **extras)
        )
        return xp.moveaxis(x, -1, bins if bins < x.ndim else time)

    def _framing(self, quantity: str) -> Framing:
        interior = 1.0
        if self.fft_mode == "onesided2X":
            interior = 2.0 if self.scaling == "psd" else 4.0
        origin = 0 if self.phase_shift is None else (self.phase_shift + self.m_num_mid) % self.m_num
        return Framing(self.m_num, int(self.hop), int(self.mfft), quantity)._replace(
            is_two_sided=not self.onesided_fft,
            interior=sqrt(interior) if quantity == "complex" else interior,
            time_origin=int(origin) if quantity == "complex" else 0,
        )

    def _slices(
        self,
        signals: list[Array],
        detrend: Detrend,
        slices: tuple[Any, Any, int],
        padding: str,
        axis: int,
        quantity: str,
        extras: Extras,
    ) -> Array:
        x = as_array(signals[0])
        axis = own = normalize_axis_index(axis, x.ndim)
        if len(signals) > 1:
            x, own = paired(x, signals[1], axis)
        if self.onesided_fft and is_complex(name_of(x.dtype)):
            raise ValueError(f"the signal is complex, so fft_mode cannot be {self.fft_mode!r}")
        if detrend is not None and not (callable(detrend) or isinstance(detrend, str)):
            raise ValueError(f"detr is {detrend!r}, but must be a name, a function or None")
        edge, samples = EDGES[one_of("padding", padding, EDGES)], x.shape[own]
        first, end = self.p_range(samples, *slices[:2])
        low = int(first * self.hop - self.m_num_mid + slices[2])
        high = int(low + (end - first - 1) * self.hop + self.m_num)
        # SciPy reflects no more of the signal than this.
        start = min(max(low, 0), samples - 1)
        stop = max(min(high + self.hop, samples), start + 1)
        framing = self._framing(quantity)._replace(before=start - low, after=high - stop)
        step = step_of(
            framing,
            frame_by_frame(detrend),
            result_of("float64", quantity != "power", **extras),
            edge,
        )
        values = rows(x[(*[slice(None)] * own, slice(start, stop))], own, self.win.conj(), *step)
        xp = array_namespace(values)
        if self.fft_mode == "centered":
            values = xp.roll(values, self.mfft // 2, axis=-1)
        return xp.moveaxis(values, -1, axis)


ShortTimeFFT.__module__ = "firnace.signal"
