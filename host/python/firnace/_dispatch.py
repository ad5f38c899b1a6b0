"""Sends a step to Dask's graph, to PyTorch's operator, or straight to the Rust library."""

from functools import partial

import numpy as np

from . import _equivalence
from ._cache import PLANS, Cache
from ._cuts import reach, ringing
from ._exceptions import STANDS_IN
from ._geometry import output_shape
from ._libraries import Dask, Torch, as_array, library_of, together
from ._mapped import in_pieces, is_mapped
from ._output import can_write, check_shape, delivered
from ._run import run
from ._step import Step
from ._types import Array


def apply(
    step: Step, x: Array, taps: Array, cache: Cache = PLANS, out: Array | None = None
) -> Array:
    """The result is `out`, if there is one. That has the step's type."""
    library = library_of(x)
    # Taps on the host stay there, since their tables can be kept.
    if type(taps) is not np.ndarray and not library.takes(x, taps):
        x, taps = together(x, taps)
        library = library_of(x)
    if isinstance(library, Torch) and library.needs_operator(x, taps):
        from . import _operator

        return delivered(_operator.apply(library, step, x, taps), out)
    if isinstance(library, Dask):
        from . import _chunks

        return delivered(_chunks.apply(step, x, taps), out)
    if STANDS_IN.get():
        _equivalence.check(step, x, taps)
    if out is None:
        return run(library, step, x, taps, cache)

    target = as_array(out)
    check_shape(target, output_shape(step, x.shape, taps.shape))
    if is_mapped(x, target) and (reaches := _reaches(step, x, taps)):
        compute = partial(run, library, step._replace(in_chunks=True), taps=taps, cache=cache)
        in_pieces(compute, step, x, target, reaches)
    else:
        written = target if can_write(target, x, taps) else None
        delivered(run(library, step, x, taps, cache, written), target)
    return out


def _reaches(step: Step, x: Array, taps: Array) -> dict[int, int]:
    """The axes that a step can be cut along, with how far it reaches along each."""
    reaches = {axis: 0 for axis in range(x.ndim) if axis not in step.axes}
    if step.kind == "kernel":
        reaches = {axis: 0 for axis in reaches if taps.shape[axis] == 1}
    elif taps.ndim > 1 or step.kind in ("bands", "resample"):
        return {}
    for number, axis in enumerate(step.axes):
        own = ringing(step, x, taps) if step.is_recursive else reach(step, number, taps)
        if own is not None and step.shift is None:
            reaches[axis] = own
    return reaches
