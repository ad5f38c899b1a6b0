"""All of `scipy.signal`. firnace computes its filters and spectra, and SciPy or CuPy the rest.

Each function of firnace's own also takes these keywords:

dtype   The type of the result. The arithmetic is in single precision unless that or the samples'
        type needs double.
method  "direct" or "fft" forces how the sums are computed. Without it, each output depends on its
        own window alone, by whichever is faster. `filtfilt` keeps SciPy's meaning.
device  "cpu", "cuda" or such as "cuda:1": where arrays on the host are filtered. Without it, a
        large call takes a GPU only if the process already uses one.
out     An array for the result, which then has its type.
"""

from .._handover import complete
from . import windows
from ._convolution import convolve, convolve2d, correlate, correlate2d, fftconvolve, oaconvolve
from ._fits import detrend, savgol_filter
from ._medians import medfilt, medfilt2d, order_filter
from ._rates import decimate, resample_poly, upfirdn
from ._recursive import filtfilt, lfilter, sosfilt, sosfiltfilt
from ._short_time import hilbert, istft, spectrogram, stft
from ._spectra import coherence, csd, periodogram, welch

__all__ = [
    "ShortTimeFFT",
    "coherence",
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "csd",
    "decimate",
    "detrend",
    "fftconvolve",
    "filtfilt",
    "hilbert",
    "istft",
    "lfilter",
    "medfilt",
    "medfilt2d",
    "oaconvolve",
    "order_filter",
    "periodogram",
    "resample_poly",
    "savgol_filter",
    "sosfilt",
    "sosfiltfilt",
    "spectrogram",
    "stft",
    "upfirdn",
    "welch",
    "windows",
]
complete(globals(), "._short_time_fft")
