"""The padding of zero phase, for arrays that the Rust library cannot take whole."""

from collections.abc import Callable

from array_api_compat import array_namespace

from ._libraries import converted, library_of
from ._step import Step
from ._types import WIDE, Array, inexact, promoted


def padded(step: Step, x: Array, default: int) -> tuple[Array, slice]:
    """With the place of `x` in it. `default` is SciPy's length of the padding."""
    (axis,), added = step.axes, default if step.padlen is None else step.padlen
    added, samples = 0 if step.padding == "none" else added, x.shape[axis]
    if 0 < samples <= added:
        raise ValueError(
            f"zero phase needs more samples than its padding of {added}, but got {samples}"
        )
    if added and samples:
        xp, floats = array_namespace(x), promoted(inexact(step.dtype), x.dtype)
        x = library_of(x).cast(x, promoted(x.dtype, "float64" if floats in WIDE else "float32"))
        start = _before(x[part(axis, 0, added + 1)], axis, step.padding)
        end = _before(xp.flip(x[part(axis, -added - 1, None)], axis=axis), axis, step.padding)
        x = xp.concat((start, x, xp.flip(end, axis=axis)), axis=axis)
    return x, slice(added, added + samples)


def _before(start: Array, axis: int, padding: str | None) -> Array:
    """The padding that comes before the `start` of a signal. It is one sample shorter."""
    xp, first, rest = array_namespace(start), start[part(axis, 0, 1)], start[part(axis, 1, None)]
    if padding == "constant":
        return xp.broadcast_to(first, rest.shape)
    return xp.flip(2 * first - rest if padding == "odd" else rest, axis=axis)


def part(axis: int, start: int | None, stop: int | None, step: int = 1) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop, step))


def both_ways(step: Step, x: Array, default: int, causal: Callable[[Step, Array], Array]) -> Array:
    """Zero phase by a `causal` recursion, which starts in the steady state of its first sample."""
    (axis,), (x, kept) = step.axes, padded(step, x, default)
    floats = promoted(inexact(step.dtype), x.dtype)
    one_way = step._replace(dtype=floats, edges=("nearest",), down=1, padding=None, padlen=None)
    for _ in range(2):
        x = array_namespace(x).flip(causal(one_way, x), axis=axis)
    return converted(x[part(axis, kept.start, kept.stop, step.down)], step.dtype)


def default_padding(step: Step, taps: Array) -> int:
    """SciPy's, which counts a section of first order as half."""
    if step.lengths:
        return 3 * max(step.lengths)
    zeros = min((taps[..., column::6] == 0).sum(-1).min() for column in (2, 5))
    return 3 * int(taps.shape[-1] // 3 + 1 - zeros)
