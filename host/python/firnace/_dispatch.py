"""Sends a step to Dask's graph, to PyTorch's operator, or straight to the Rust library."""

import numpy as np

from ._cache import PLANS, Cache
from ._libraries import Dask, Torch, library_of, together
from ._run import run
from ._step import Step
from ._types import Array


def apply(
    step: Step, x: Array, taps: Array, cache: Cache = PLANS, out: Array | None = None
) -> Array:
    library = library_of(x)
    # Taps on the host stay there, since their tables can be kept.
    if type(taps) is not np.ndarray and not library.takes(x, taps):
        x, taps = together(x, taps)
        library = library_of(x)
    if isinstance(library, Torch) and library.needs_operator(x, taps):
        from . import _operator

        return _operator.apply(library, step, x, taps)
    if isinstance(library, Dask):
        from . import _chunks

        return _chunks.apply(step, x, taps)
    return run(library, step, x, taps, cache, out)
