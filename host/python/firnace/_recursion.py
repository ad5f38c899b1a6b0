"""Sends a recursive step, with any state, to the library of its arrays."""

from math import prod

import numpy as np
from array_api_compat import array_namespace

from . import _equivalence
from ._cache import PLANS, Cache
from ._dispatch import apply
from ._exceptions import STANDS_IN
from ._libraries import Dask, Torch, has_gradient, library_of, together
from ._output import delivered
from ._ranges import converted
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


def filtered(
    step: Step, x: Array, taps: Array, cache: Cache = PLANS, out: Array | None = None
) -> Array:
    """`apply`, with gradients for recursions and shifts too."""
    if has_gradient(x) or has_gradient(taps):
        from . import _composition

        x = x if has_gradient(x) else together(x, taps)[0]
        plain = _composition.filtered if step.is_recursive else apply
        if step.shift is None or step.kind == "bands":
            return delivered(plain(step, x, taps), out)
        return delivered(_composition.shifted(step, x, taps, plain), out)
    return apply(step, x, taps, cache, out)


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
        if STANDS_IN.get():
            _equivalence.check(step, x, taps)
        last = library.empty(tuple(state.shape), state_type(step.dtype), x)
        last[...] = state
        y = run(library, step._replace(state="scipy"), x, taps, PLANS, state=last)
    # Rounded to whole numbers, a state would be of no use.
    return y, last if is_integer(step.dtype) else converted(last, step.dtype)
