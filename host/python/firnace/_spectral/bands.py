"""Spectrograms in bands."""

import operator
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._cache import Cache
from .._libraries import as_array
from .._memo import frozen
from .._public import public_method
from .._step import Framing, one_of
from .._types import Array, DType, is_complex, name_of, promoted
from .forward import spectra, step_of
from .settings import Extras, checked_detrend, given_window, named_window, on_host, result_of


class BandSpectrogram:
    """A spectrogram whose bins are summed into bands as they are computed, such as mel bands.

    weights   A row for each band and a column for each bin, such as `librosa.filters.mel` gives
    window    What `scipy.signal.get_window` takes, or the values
    nperseg   The samples of a frame: by default those of the window, or `nfft`
    hop       The distance between frames: by default a quarter of one
    nfft      The size of a transform: by default the even one that has the bins of `weights`
    power     2 weighs the bins' powers, and 1 their magnitudes. Neither is scaled
    edge      "constant" (zeros) or "mirror" centres frame n on sample n * hop. With None,
              frames lie within the signal
    detrend   "constant" or "linear"

    It also takes `dtype` and `device`, as the functions do.
    """

    @public_method
    def __init__(
        self,
        weights: Array,
        window: Any = "hann",
        *,
        nperseg: int | None = None,
        hop: int | None = None,
        nfft: int | None = None,
        power: Literal[1, 2] = 2,
        edge: Literal["constant", "mirror"] | None = "constant",
        detrend: Literal["constant", "linear"] | None = None,
        dtype: DType | None = None,
        device: str | None = None,
    ) -> None:
        extras = Extras(dtype=dtype, device=device)
        weights = on_host(weights)
        if weights.ndim != 2 or not weights.size or is_complex(name_of(weights.dtype)):
            raise ValueError(
                f"the weights are {weights.dtype} of {weights.shape}, not a real matrix"
            )
        if power not in (1, 2):
            raise ValueError(f"power is {power!r}, but must be 1 or 2")
        size = 2 * (weights.shape[1] - 1) if nfft is None else operator.index(nfft)
        if isinstance(window, str | tuple):
            taper = named_window(window, size if nperseg is None else operator.index(nperseg))
        else:
            taper = given_window(window)
        length = taper.length
        if nperseg not in (None, length) or length > size:
            raise ValueError(
                f"the window has {length} samples, for nperseg={nperseg} and nfft={size}"
            )
        hop = max(length // 4, 1) if hop is None else operator.index(hop)
        if hop < 1:
            raise ValueError(f"hop is {hop}, but must be at least 1")
        self._framing = Framing(length, hop, size, "power" if power == 2 else "magnitude")
        self._framing = self._framing._replace(bands=weights.shape[0])
        if one_of("edge", edge, ("constant", "mirror", None)):
            # The window lies in the middle of the transform, and that is what is centred.
            before, after = (size - length) // 2, (size - length + 1) // 2
            self._framing = self._framing._replace(
                before=size // 2 - before, after=size // 2 - after
            )
        values = np.broadcast_to(taper.values, length)
        self._taps, self._cache = frozen(np.concatenate([values, weights.ravel()])), Cache()
        self._edge, self._detrend, self._extras = edge, checked_detrend(detrend), extras
        result_of("float32", False, **extras)

    @public_method
    def __call__(self, x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
        """The bands take the place of `axis`, and the frames are a new last one."""
        x = as_array(x)
        axis, framing = normalize_axis_index(axis, x.ndim), self._framing
        framing = framing._replace(is_two_sided=is_complex(promoted(x.dtype, self._taps.dtype)))
        bins = (self._taps.size - framing.length) // framing.bands
        if bins != framing.bins:
            raise ValueError(f"the weights are for {bins} bins, but there are {framing.bins}")
        result = result_of(name_of(x.dtype), False, **self._extras | {"out": out})
        step, detrend = step_of(framing, self._detrend, result, self._edge or "constant")
        return spectra(x, axis, self._taps, step, detrend, out, cache=self._cache)

    def __reduce__(self) -> tuple[Any, ...]:
        """A call by public names only, so that every later version can load it."""
        framing = self._framing
        window, weights = np.split(self._taps, [framing.length])
        power = 2 if framing.quantity == "power" else 1
        settings: dict[str, Any] = {"hop": framing.hop, "nfft": framing.size, "power": power}
        settings |= {"edge": self._edge, "detrend": self._detrend or None, **self._extras}
        make = partial(type(self), **settings)
        return make, (weights.real.reshape(framing.bands, -1), window)
