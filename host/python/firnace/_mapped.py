"""Memory-mapped arrays, piece by piece, so that no conversion or copy holds a whole one."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._cuts import cut
from ._files import file_of
from ._libraries import HOST
from ._padding import part
from ._step import Step
from ._types import Array

PIECE_SAMPLES = 1 << 22
Host: TypeAlias = NDArray[Any]


def is_mapped(x: Array, out: Array) -> bool:
    """Whether one of them is, and a result can pass from one to the other in pieces."""
    if not (type(x) is type(out) is np.ndarray) or max(x.size, out.size) <= PIECE_SAMPLES:
        return False
    has_file = file_of(x) is not None or file_of(out) is not None
    return has_file and not HOST.may_overlap(x, out)


def in_pieces(
    compute: Callable[[Host], Host],
    step: Step,
    x: Host,
    out: Host,
    reaches: dict[int, int],
) -> None:
    """`compute` has the geometry of `step`. `reaches` has the axes that it may be cut along."""
    axes = [axis for axis in reaches if x.shape[axis] > 1]
    size = max(x.size, out.size)
    if size <= PIECE_SAMPLES or not axes:
        out[...] = compute(x)
        return
    # Along the slowest axis, a file is read once and in order.
    axis = max(axes, key=lambda axis: abs(x.strides[axis]))
    samples, others = x.shape[axis], {other: reaches[other] for other in axes if other != axis}
    length = max(samples * PIECE_SAMPLES // size, 4 * reaches[axis], 1)
    if axis not in step.axes:
        for first in range(0, samples, length):
            lines = part(axis, first, first + length)
            in_pieces(compute, step, x[lines], out[lines], others)
        return

    number, lengths = step.axes.index(axis), (length,) * (samples // length) + (samples % length,)
    chunks, depth, kept = cut(step, number, lengths, out.shape[axis], reaches[axis])
    first = written = 0
    for length, own in zip(chunks, kept, strict=True):
        low, high = first - depth, first + length + depth
        if step.edge(number) == "wrap" and (low < 0 or high > samples):
            piece = x.take(range(low, high), axis, mode="wrap")
        else:
            piece = x[part(axis, max(low, 0), high)]
        count = own.stop - own.start

        def of_piece(piece: Host, own: slice = own) -> Host:
            return compute(piece)[part(axis, own.start, own.stop)]

        in_pieces(of_piece, step, piece, out[part(axis, written, written + count)], others)
        first, written = first + length, written + count
