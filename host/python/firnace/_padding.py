"""Samples added to the ends of a copy, for edges or arrays that the Rust library does not take."""

from collections.abc import Callable

from array_api_compat import array_namespace

from ._libraries import library_of
from ._ranges import converted
from ._step import Step
from ._types import WIDE, Array, inexact, name_of, promoted


def extended(x: Array, axis: int, before: int, after: int, edge: str, result: str) -> Array:
    """With so many more samples at its ends. "odd" reflects them through the end's own sample."""
    xp, library, samples = array_namespace(x), library_of(x), x.shape[axis]
    # Some edges make new values, so it takes the precision of the result.
    x = library.cast(x, promoted(x.dtype, "float64" if result in WIDE else "float32"))
    last = samples - 1

    def at(places: Array) -> Array:
        return x[(*[slice(None)] * axis, places)]

    def along(values: Array) -> Array:
        values = library.adopt(values.reshape(-1, *[1] * (x.ndim - 1 - axis)), x)
        return library.cast(values, name_of(x.dtype))

    def beyond(first: int, end: int) -> Array:
        places = library.counted(first, end, x)
        nearest, where = places.clip(0, last), array_namespace(places).where
        if edge == "constant":
            return xp.zeros_like(at(nearest))
        if edge == "nearest" or samples == 1:
            return at(nearest)
        if edge in ("smooth", "line"):
            span = 1 if edge == "smooth" else last
            low = nearest.clip(0, last - span)
            return at(nearest) + along(places - nearest) * (at(low + span) - at(low)) / span
        repeats_ends = edge == "antisymmetric"
        period = 2 * (last + repeats_ends)
        rest = places % period
        is_turned = rest >= samples
        mirrored = at(where(is_turned, period - repeats_ends - rest, rest))
        if edge != "odd":
            return mirrored if edge == "mirror" else along(1 - 2 * is_turned) * mirrored
        # Each reflection about an end turns the signal over, and two of them lift it.
        values, periods = along(1 - 2 * is_turned) * mirrored, places // period
        for place, count in ((0, -2 * periods), (last, 2 * (periods + is_turned))):
            # The far end, which may be NaN, is no part of the first reflection.
            share = along(count)
            values = values + share * xp.where(share != 0, at(0 * places + place), 0)
        return values

    return xp.concat([beyond(-before, 0), x, beyond(samples, samples + after)], axis=axis)


def padded(step: Step, x: Array, default: int) -> tuple[Array, slice]:
    """For zero phase, with the place of `x` in it. `default` is SciPy's length of the padding."""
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
