"""From lines to the rows of their frames."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from .._cache import PLANS, Cache
from .._dispatch import apply
from .._equivalence import check_reflection
from .._geometry import frame_count, frames_of
from .._libraries import Dask, as_array, has_gradient, library_of, moveaxis
from .._mapped import PIECE_SAMPLES, is_mapped
from .._output import check_shape, delivered
from .._padding import extended, part
from .._ranges import converted
from .._step import Framing, Step
from .._types import Array, name_of, promoted
from .settings import Detrend, Result, checked_detrend


def step_of(
    framing: Framing, detrend: Detrend, result: Result, edge: str = "constant"
) -> tuple[Step, Callable[[Array], Array] | None]:
    """A step without its axis, and the function that detrends if it is not the step's own doing."""
    detrend = checked_detrend(detrend)
    function, name = (detrend, "") if callable(detrend) else (None, detrend)
    framing = framing._replace(detrend=name)
    step = Step("spectra", (), result.dtype, "", "auto", result.place, (), (edge,), framing=framing)
    return step, function


def rows(
    x: Array,
    axis: int,
    taps: NDArray[Any],
    step: Step,
    detrend: Callable[[Array], Array] | None = None,
    cache: Cache = PLANS,
) -> Array:
    """The other axes, then the frames unless they are averaged, then the bins or the bands.

    `taps` are the window, and then the weights of the bands. For a cross spectrum, the first axis
    holds both signals.
    """
    library, framing = library_of(x), step.framing
    is_cross = framing.quantity == "cross"
    if isinstance(library, Dask):
        from . import lazy

        return lazy.rows(partial(rows, taps=taps, detrend=detrend), x, axis, step)
    if has_gradient(x) and not step.has_adjoint:
        return _with_gradient(x, axis, taps, step, detrend)
    if step.edge(0) == "odd":
        x, step = with_margins(x, axis, step)
    if detrend is not None:
        return _of_frames(detrend(_frames(x, axis, step)), taps, step, cache)

    # In the order of its memory, an array needs no copy.
    order = list(range(x.ndim))
    if x.ndim > 1 and not is_cross and not library.is_dense(x):
        order.sort(key=library.strides(x).__getitem__, reverse=True)
        x = array_namespace(x).permute_dims(x, tuple(order))
    result = apply(step._replace(axes=(order.index(axis),)), x, taps, cache)
    present = [other for other in order[is_cross:] if other != axis or not framing.averages]
    wanted = sorted(present, key=lambda other: (other == axis, other))
    if wanted == present:
        return result
    return array_namespace(result).permute_dims(result, (*map(present.index, wanted), len(wanted)))


def spectra(
    x: Array,
    axis: int,
    taps: NDArray[Any],
    step: Step,
    detrend: Callable[[Array], Array] | None,
    out: Array | None,
    finish: Callable[[Array], Array] = lambda values: values,
    cache: Cache = PLANS,
) -> Array:
    """`rows` in SciPy's order: the bins in the place of the samples, and the frames last.

    `finish` takes any run of frames in that order.
    """
    framing, own = step.framing, axis - (step.framing.quantity == "cross")

    def compute(x: Array, step: Step) -> Array:
        values = rows(x, axis, taps, step, detrend, cache)
        return finish(moveaxis(values, -1, own))

    if out is None or not is_mapped(x, target := as_array(out)):
        return delivered(compute(x, step), out)
    count = frame_count(framing, x.shape[axis])
    check_shape(target, (*target.shape[:-1], count))
    each = max(PIECE_SAMPLES * count // max(x.size, target.size), 1)
    for first in range(0, count, each):
        samples, of_piece = frames_of(framing, x.shape[axis], first, min(first + each, count))
        values = compute(x[part(axis, *samples)], step._replace(framing=of_piece))
        delivered(values, target[..., first : first + each])
    return out


def with_margins(x: Array, axis: int, step: Step) -> tuple[Array, Step]:
    """The signal with its margins, and the step for that."""
    if step.edge(0) == "odd":
        check_reflection(x)
    framing = step.framing
    before, after = max(framing.before, 0), max(framing.after, 0)
    framing = framing._replace(before=framing.before - before, after=framing.after - after)
    x = extended(x, axis, before, after, step.edge(0), step.dtype)
    return x, step._replace(edges=("constant",), framing=framing)


def _frames(x: Array, axis: int, step: Step) -> Array:
    """A copy of each frame, along a new last axis."""
    x, step = with_margins(x, axis, step)
    _xp, framing = array_namespace(x), step.framing
    starts = np.arange(frame_count(framing, x.shape[axis])) * framing.hop - framing.before
    places = library_of(x).adopt(starts[:, None] + np.arange(framing.length), x)
    return moveaxis(x, axis, -1)[..., places]


def _of_frames(frames: Array, taps: NDArray[Any], step: Step, cache: Cache = PLANS) -> Array:
    """Frames one after another are a line."""
    framing = step.framing._replace(hop=step.framing.length, before=0, after=0, detrend="")
    if frames.shape[-1] != framing.length:
        raise ValueError(f"detrend gave frames of {frames.shape[-1]}, not of {framing.length}")
    line = frames.reshape(*frames.shape[:-2], frames.shape[-2] * framing.length)
    step = step._replace(edges=("constant",), framing=framing)
    return rows(line, line.ndim - 1, taps, step, None, cache)


def _with_gradient(
    x: Array, axis: int, taps: NDArray[Any], step: Step, detrend: Callable[[Array], Array] | None
) -> Array:
    """The complex spectra have a gradient of their own. The rest is PyTorch's arithmetic."""
    library, framing = library_of(x), step.framing
    window, weights = np.split(taps, [taps.size - framing.bands * framing.bins])
    is_complex = framing.quantity == "complex"
    plain = framing._replace(quantity="complex", averages=False, bands=0)
    plain = plain if is_complex else plain._replace(interior=1.0)
    first = step._replace(dtype=promoted(step.dtype, "complex64"), framing=plain)
    if framing.detrend or detrend:
        frames = _frames(x, axis, first)
        frames = detrend(frames) if detrend else _detrended(frames, framing.detrend)
        values = _of_frames(frames, window, first)
    else:
        x, first = with_margins(x, axis, first) if step.edge(0) != "constant" else (x, first)
        values = rows(x, axis, window, first)
    if is_complex:
        return values

    if framing.quantity == "cross":
        values = values[0].conj() * values[1]
    else:
        is_power = framing.quantity == "power"
        values = values.real.square() + values.imag.square() if is_power else values.abs()
    real = name_of(values.real.dtype)
    if framing.interior != 1:
        is_end = 2 * np.arange(values.shape[-1]) % framing.size == 0
        values = values * library.adopt(np.where(is_end, 1, framing.interior).astype(real), x)
    if framing.bands:
        values = values @ library.adopt(weights.real.reshape(framing.bands, -1).T.astype(real), x)
    return converted(values.mean(-2) if framing.averages else values, step.dtype)


def _detrended(frames: Array, kind: str) -> Array:
    length = frames.shape[-1]
    # Differences from one sample are exact under a large offset.
    frames = frames - frames[..., length // 2, None].detach()
    frames = frames - frames.mean(-1, keepdim=True)
    if kind == "constant" or length == 1:
        return frames
    places = np.arange(length) - (length - 1) / 2
    ramp = frames.new_tensor(places / np.linalg.norm(places))
    return frames - (frames * ramp).sum(-1, keepdim=True) * ramp
