"""SciPy's filters on NVIDIA GPUs, for NumPy, CuPy, PyTorch and Dask arrays.

`firnace.signal` and `firnace.ndimage` have SciPy's functions. `Plan`, `Channelizer` and `Resampler`
keep a filter for repeated calls, and start a `Stream` for a signal that arrives in chunks.
`BandSpectrogram` gives a mel spectrogram, or one in other bands. `install` puts the functions in
SciPy's own modules, as `python -m firnace` and IPython's `%load_ext firnace` do.
"""

from . import _native, ndimage, signal
from ._cache import clear_cache
from ._install import install, report, uninstall
from ._plans import Channelizer, Plan, Resampler
from ._spectral.bands import BandSpectrogram
from ._stream import Stream

__all__ = [
    "BandSpectrogram",
    "Channelizer",
    "Plan",
    "Resampler",
    "Stream",
    "clear_cache",
    "install",
    "ndimage",
    "report",
    "signal",
    "uninstall",
]
__version__: str = _native.VERSION

# A pickle names a class by its module, and the private ones may move.
for _class in (BandSpectrogram, Channelizer, Plan, Resampler, Stream):
    _class.__module__ = __name__


def load_ipython_extension(_shell: object) -> None:
    install(report=True)


def unload_ipython_extension(_shell: object) -> None:
    uninstall()
