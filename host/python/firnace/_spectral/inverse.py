"""From the spectra of frames back to lines."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dispatch import apply
from .._libraries import Dask, has_gradient, library_of
from .._step import Framing, Step
from .._types import Array, name_of
from .settings import Result

# Outputs with no more of a divisor than this are left as they are, as the Rust library does.
LEAST_DIVISOR = 1e-10


def lines(spectra: Array, window: NDArray[Any], framing: Framing, result: Result) -> Array:
    """The last two axes are the frames and the bins. One of samples takes their place."""
    library = library_of(spectra)
    if isinstance(library, Dask):
        from . import lazy

        return lazy.lines(partial(lines, window=window, result=result), spectra, framing, result)
    if framing.averages and has_gradient(spectra):
        sums = lines(spectra, window, framing._replace(averages=False), result)
        found = divisors(window, framing, spectra.shape[-2])
        found = np.where(found > LEAST_DIVISOR, found, 1).astype(name_of(sums.real.dtype))
        return sums / library.adopt(found, sums)
    step = Step("inverse", (spectra.ndim - 2,), result.dtype, "", "auto", result.place)
    return apply(step._replace(framing=framing), spectra, window)


def divisors(window: NDArray[Any], framing: Framing, frames: int) -> NDArray[Any]:
    """For each output, the sum of the squared windows of the frames over it."""
    hop, length = framing.hop, framing.length
    squares = np.zeros(-(-length // hop) * hop)
    squares[:length] = abs(window) ** 2
    sums = np.zeros((frames + squares.size // hop, hop))
    for number, part in enumerate(squares.reshape(-1, hop)):
        sums[number : number + frames] += part
    return sums.ravel()[framing.before : (frames - 1) * hop + length - framing.after]
