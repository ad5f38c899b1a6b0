"""The linear filters of `scipy.ndimage`, with its arguments and its results.

Integer results are rounded and saturated, once, after the last axis. Every function also takes the
keywords `dtype`, `method` and `device` of `firnace.signal`.
"""

from ._kernels import convolve, convolve1d, correlate, correlate1d
from ._smoothing import gaussian_filter, gaussian_filter1d, uniform_filter, uniform_filter1d

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "uniform_filter",
    "uniform_filter1d",
]
