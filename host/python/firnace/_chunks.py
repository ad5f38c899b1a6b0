"""A filter on a Dask array: each chunk is filtered with enough of its neighbours' samples."""

from typing import Any

import dask.array as da

from . import _chain, _cuts
from ._cache import PLANS
from ._geometry import output_shape
from ._libraries import library_of
from ._run import run
from ._step import Step
from ._types import Array


def apply(step: Step, x: Array, taps: Array) -> Array:
    _chain.check_sizes(x, taps)
    if step.shift is not None or step.kind in ("bands", "resample"):
        raise NotImplementedError(
            "a shift, a channelizer or a Resampler takes no Dask array: "
            "push its chunks through a stream"
        )
    if not step.is_recursive:
        reaches = [_cuts.reach(step, number, taps) for number in range(len(step.axes))]
        return _overlapped(step._replace(in_chunks=True), x, taps, reaches)
    (axis,), ringing = step.axes, _cuts.ringing(step, x, taps) if step.padding else None
    if ringing is None or ringing > min(x.chunks[axis][:-1], default=0):
        return _chain.apply(step, x, taps)[0]
    # Passing a state both ways would hold all of a line's forward pass.
    filtered = _overlapped(step, x, taps, [ringing])
    return filtered.rechunk({axis: _chain.kept_of(x.chunks[axis], step.down)})


def _overlapped(step: Step, x: Array, taps: Array, reaches: list[int]) -> Array:
    shape = output_shape(step, x.shape, taps.shape)
    cuts = {
        axis: _cuts.cut(step, number, x.chunks[axis], shape[axis], reaches[number])
        for number, axis in enumerate(step.axes)
    }
    whole = {axis: -1 for axis, length in enumerate(x.shape) if length == 1}
    x = x.rechunk(whole | {axis: cut.chunks for axis, cut in cuts.items()})
    chunks = [(shape[axis],) if axis in whole else sizes for axis, sizes in enumerate(x.chunks)]
    for axis, cut in cuts.items():
        chunks[axis] = tuple(kept.stop - kept.start for kept in cut.kept)

    # Where each line has taps of its own, a chunk gets those of its lines.
    is_paired = [
        step.kind == "kernel" and axis not in cuts and length == x.shape[axis]
        for axis, length in enumerate(taps.shape)
    ]
    taps_chunks = tuple(x.chunks[axis] if paired else -1 for axis, paired in enumerate(is_paired))
    taps = da.asarray(taps).rechunk(taps_chunks)

    depth = {axis: cut.depth for axis, cut in cuts.items()}
    boundary = {
        axis: "periodic" if axis in cuts and step.edge(step.axes.index(axis)) == "wrap" else "none"
        for axis in range(x.ndim)
    }
    return da.map_blocks(
        _filter_chunk,
        da.overlap.overlap(x, depth, boundary, allow_rechunk=False) if any(depth.values()) else x,
        taps,
        step=step,
        kept={axis: cut.kept for axis, cut in cuts.items()},
        chunks=tuple(chunks),
        meta=library_of(x._meta).empty((0,) * x.ndim, step.dtype, x._meta),
    )


def _filter_chunk(
    piece: Array,
    taps: Array,
    step: Step,
    kept: dict[int, list[slice]],
    block_id: Any = None,
) -> Array:
    if library_of(piece).card(piece) is None:
        taps = library_of(taps).to_host(taps)
    filtered = run(library_of(piece), step, piece, taps, PLANS)
    return filtered[
        tuple(kept[axis][at] if axis in kept else slice(None) for axis, at in enumerate(block_id))
    ]
