"""Spectra of a Dask array. Each chunk gives the frames that start in it."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise

import dask.array as da

from .._chain import check_sizes
from .._geometry import frame_count, frames_of
from .._libraries import library_of
from .._padding import part
from .._step import Framing, Step
from .._types import Array, DType
from .settings import Result


def rows(compute: Callable[..., Array], x: Array, axis: int, step: Step) -> Array:
    check_sizes(x)
    framing, samples = step.framing, x.shape[axis]
    count, skipped = frame_count(framing, samples), int(framing.quantity == "cross")
    width = framing.bands or framing.bins
    firsts = (-(-(border + framing.before) // framing.hop) for border in accumulate(x.chunks[axis]))
    parts = []
    for first, end in pairwise(sorted({0, count, *(min(max(one, 0), count) for one in firsts)})):
        (start, stop), of_piece = frames_of(framing, samples, first, end)
        piece = da.moveaxis(x[part(axis, start, stop)], axis, -1)
        piece = piece.rechunk(dict.fromkeys([*range(skipped), x.ndim - 1], -1))
        own = step._replace(framing=of_piece)
        chunks = (*piece.chunks[skipped:-1], *[(end - first,)] * (not framing.averages), (width,))
        work = partial(compute, axis=x.ndim - 1, step=own)
        frames = _blocks(work, piece, skipped, chunks, step.dtype)
        parts.append(frames * ((end - first) / count) if framing.averages else frames)
    return da.stack(parts).sum(0) if framing.averages else da.concatenate(parts, -2)


def lines(compute: Callable[..., Array], x: Array, framing: Framing, result: Result) -> Array:
    check_sizes(x)
    hop, length, frames = framing.hop, framing.length, x.shape[-2]
    # Places count from the start of the first frame.
    low, high = framing.before, (frames - 1) * hop + length - framing.after
    borders = {min(max(border * hop, low), high) for border in accumulate(x.chunks[-2][:-1])}
    parts = []
    for start, stop in pairwise(sorted({low, high, *borders})):
        first = min(max((start - length) // hop + 1, 0), frames - 1)
        end = max(min(-(-stop // hop), frames), first + 1)
        piece = x[..., first:end, :].rechunk({x.ndim - 2: -1, x.ndim - 1: -1})
        own = framing._replace(before=start - first * hop, after=(end - 1) * hop + length - stop)
        chunks = (*piece.chunks[:-2], (stop - start,))
        parts.append(_blocks(partial(compute, framing=own), piece, 0, chunks, result.dtype))
    return da.concatenate(parts, -1)


def _blocks(
    work: Callable[[Array], Array],
    x: Array,
    skipped: int,
    chunks: tuple[tuple[int, ...], ...],
    dtype: DType,
) -> Array:
    """The result has the axes of `x` after the `skipped` ones, and one more or fewer at the end."""
    kept = range(skipped, skipped + len(chunks))
    lengths = {axis: sizes[0] for axis, sizes in zip(kept, chunks, strict=True)}
    return da.blockwise(
        work,
        tuple(kept),
        x,
        tuple(range(x.ndim)),
        new_axes={axis: lengths[axis] for axis in kept if axis >= x.ndim},
        adjust_chunks=dict(zip(kept, chunks, strict=True)),
        concatenate=True,
        meta=library_of(x._meta).empty((0,) * len(chunks), dtype, x._meta),
    )
