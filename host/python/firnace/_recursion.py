"""Sends a recursive step, with any state, to the library of its arrays."""

from math import prod

import numpy as np
from array_api_compat import array_namespace

from ._cache import PLANS
from ._dispatch import apply
from ._libraries import Dask, Torch, converted, library_of, together
from ._run import run
from ._step import Step
from ._types import Array, is_integer, state_type


def for_each_line(step: Step, x: Array, taps: Array) -> tuple[Array, Array]:
    """Broadcasts filters against the lines of `x`, and leaves a row for each of the last lines."""
    if taps.ndim == 1:
        return x, taps
    (axis,), given = step.axes, tuple(taps.shape[:-1])
    lines = (*x.shape[:axis], *x.shape[axis + 1 :])
    if len(given) > len(lines) or any(
        1 not in pair and pair[0] != pair[1] for pair in zip(given[::-1], lines[::-1], strict=False)
    ):
        raise ValueError(f"filters of the shape {given} do not broadcast against lines of {lines}")
    lines = np.broadcast_shapes(lines, given)
    rows = lines[len(lines) - len(given) :]
    x = array_namespace(x).broadcast_to(x, (*lines[:axis], x.shape[axis], *lines[axis:]))
    taps = array_namespace(taps).broadcast_to(taps, (*rows, taps.shape[-1]))
    return x, taps.reshape(prod(rows), taps.shape[-1])


def filtered(step: Step, x: Array, taps: Array) -> Array:
    if _has_gradient(x) or _has_gradient(taps):
        from . import _composition

        return _composition.filtered(step, x if _has_gradient(x) else together(x, taps)[0], taps)
    return apply(step, x, taps)


def resumed(step: Step, x: Array, taps: Array, state: Array) -> tuple[Array, Array]:
    """The outputs and the last state. A state is SciPy's, with a row for each line."""
    if type(taps) is not np.ndarray and not library_of(x).takes(x, taps):
        x, taps = together(x, taps)
    x, state = together(x, state)
    library, step = library_of(x), step._replace(method="auto")
    if isinstance(library, Torch) and (
        library.needs_operator(x, taps) or library.is_tracked(state)
    ):
        from . import _composition

        y, parts = _composition.resumed(step, x, taps, state)
        last = library.torch.cat(parts, -1)
    elif isinstance(library, Dask):
        from . import _chain

        y, last = _chain.apply(step, x, taps, state)
    else:
        last = library.empty(tuple(state.shape), state_type(step.dtype), x)
        last[...] = state
        y = run(library, step._replace(state="scipy"), x, taps, PLANS, state=last)
    # Rounded to whole numbers, a state would be of no use.
    return y, last if is_integer(step.dtype) else converted(last, step.dtype)


def _has_gradient(array: Array) -> bool:
    library = library_of(array)
    return isinstance(library, Torch) and array.requires_grad and library.torch.is_grad_enabled()
