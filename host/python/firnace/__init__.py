"""SciPy's filters on NVIDIA GPUs, for NumPy, CuPy, PyTorch and Dask arrays.

`firnace.signal` and `firnace.ndimage` have SciPy's functions. `Plan` and `Channelizer` keep a
filter for repeated calls, and start a `Stream` for a signal that arrives in chunks.
`BandSpectrogram` gives a mel spectrogram, or one in other bands.
"""

from . import _native, ndimage, signal
from ._cache import clear_cache
from ._plans import Channelizer, Plan
from ._spectral.bands import BandSpectrogram
from ._stream import Stream

__all__ = ["BandSpectrogram", "Channelizer", "Plan", "Stream", "clear_cache", "ndimage", "signal"]
__version__: str = _native.VERSION

# A pickle names a class by its module, and the private ones may move.
BandSpectrogram.__module__ = Channelizer.__module__ = Plan.__module__ = Stream.__module__ = __name__
