"""Sends a step to Dask's graph, to PyTorch's operator, or straight to the Rust library."""

import numpy as np

from ._cache import SHARED, Cache
from ._libraries import Dask, Torch, library_of, together
from ._run import run
from ._step import Step
from ._types import Array


def apply(
    step: Step, x: Array, taps: Array, cache: Cache = SHARED, out: Array | None = None
) -> Array:
    library = library_of(x)
    # Taps on the host stay there, since their tables can be kept.
    if type(taps) is not np.ndarray and not (isinstance(library, Torch) and is_on_cpu(taps)):
        x, taps = together(x, taps)
        library = library_of(x)
    if isinstance(library, Torch) and (library.is_tracked(x) or library.is_tracked(taps)):
        from . import _operator

        return _operator.apply(library, step, x, taps)
    if isinstance(library, Dask):
        from . import _chunks

        return _chunks.apply(step, x, taps)
    return run(library, step, x, taps, cache, out)


def is_on_cpu(taps: Array) -> bool:
    return bool(getattr(taps, "is_cpu", False))
