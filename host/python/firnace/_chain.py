"""A recursion on a Dask array: each chunk passes its state to the next, and none grows."""

from functools import partial
from itertools import accumulate, pairwise
from math import isnan
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from ._cache import PLANS
from ._launch import new_plan
from ._libraries import library_of
from ._nonfinite import stand_in
from ._padding import both_ways, default_padding, part
from ._run import run
from ._step import Step
from ._types import Array, state_type


def check_sizes(*arrays: Array) -> None:
    if any(isnan(length) for array in arrays for length in array.shape):
        raise ValueError("the sizes of the chunks are unknown: call compute_chunk_sizes() first")


def apply(step: Step, x: Array, taps: Array, state: Array | None = None) -> tuple[Array, Array]:
    """The outputs, and the last state. A `state` is SciPy's, with a row for each line."""
    check_sizes(x, taps)
    if isinstance(taps, da.Array):
        taps = taps.compute()
    taps = library_of(taps).to_host(taps)
    if step.padding:
        return both_ways(
            step, x, default_padding(step, taps), lambda step, x: apply(step, x, taps)[0]
        ), None

    (axis,), name = step.axes, "recursion-" + tokenize(step, x, taps, state)
    step = step._replace(state="begins" if state is None else "scipy")
    # This also refuses bad coefficients before any work.
    length = new_plan(step, x.dtype, stand_in(step, taps), taps.shape, "cpu").state_len()
    if state is None and taps.ndim > 1 and step.lengths and max(step.lengths) > 3:
        # Whether polynomials run as sections depends on all rows, so each chunk must have the same.
        x = x.rechunk({other: -1 for other in range(x.ndim) if other != axis})
    line_chunks = (*x.chunks[:axis], *x.chunks[axis + 1 :])
    if state is not None:
        state = da.asarray(state).rechunk((*line_chunks, -1))
    starts = [0, *accumulate(x.chunks[axis])]

    graph: dict[Any, Any] = {}
    for lines in np.ndindex(*map(len, line_chunks)):
        rows = _rows(taps, line_chunks, lines)
        before = None if state is None else (state.name, *lines, 0)
        for number, start in enumerate(starts[:-1]):
            index = (*lines[:axis], number, *lines[axis:])
            advance = partial(_advance, step, rows, start, length)
            both, after = (name + "-both", *index), (name + "-state", *index)
            graph[both] = (advance, (x.name, *index), before)
            graph[(name, *index)], graph[after] = (getitem, both, 0), (getitem, both, 1)
            before = after
        graph[(name + "-last", *lines, 0)] = before

    inputs = [x] if state is None else [x, state]
    layers = HighLevelGraph.from_collections(name, graph, inputs)
    empty = partial(library_of(x._meta).empty, (0,) * x.ndim, like=x._meta)
    chunks = (*x.chunks[:axis], kept_of(x.chunks[axis], step.down), *x.chunks[axis + 1 :])
    last = HighLevelGraph.from_collections(name + "-last", graph, inputs)
    return (
        da.Array(layers, name, chunks, meta=empty(step.dtype)),
        da.Array(
            last, name + "-last", (*line_chunks, (length,)), meta=empty(state_type(step.dtype))
        ),
    )


def kept_of(chunks: tuple[int, ...], down: int) -> tuple[int, ...]:
    """The outputs of each chunk."""
    return tuple(-start // down - -end // down for start, end in pairwise([0, *accumulate(chunks)]))


def _rows(taps: NDArray[Any], line_chunks: tuple[Any, ...], lines: tuple[int, ...]) -> NDArray[Any]:
    """The filters of one chunk's lines."""
    if taps.ndim == 1:
        return taps
    places = [
        sum(sizes[:at]) + np.arange(sizes[at]) for sizes, at in zip(line_chunks, lines, strict=True)
    ]
    numbers = np.ravel_multi_index(np.ix_(*places), tuple(map(sum, line_chunks)))
    rows: NDArray[Any] = taps[np.ravel(numbers) % len(taps)]
    return rows


def _advance(
    step: Step, taps: NDArray[Any], start: int, length: int, chunk: Array, before: Array | None
) -> tuple[Array, Array]:
    """Filters the chunk whose first sample has the index `start`."""
    library, (axis,) = library_of(chunk), step.axes
    lines = (*chunk.shape[:axis], *chunk.shape[axis + 1 :])
    state = library.empty((*lines, length), state_type(step.dtype), chunk)
    state[...] = 0 if before is None else library.adopt(before, chunk)
    kind = "resumes" if start and step.state == "begins" else step.state
    outputs = run(library, step._replace(down=1, state=kind), chunk, taps, PLANS, state=state)
    return outputs[part(axis, -start % step.down, None, step.down)], state
