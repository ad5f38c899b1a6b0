"""A kernel of the samples' rank, as the taps that a plan takes."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from ._types import Shape


class Broadcast(NamedTuple):
    # The kernel's lengths along the filtered axes, after its rows if lines have taps of their own.
    taps_shape: Shape
    # What the samples are broadcast to.
    shape: Shape
    # What the taps are broadcast to, if that takes a copy or they must be transposed.
    spread: Shape | None = None
    # An axis along which a kernel of several dimensions varies. That takes a call for each place.
    looped: int | None = None
    # Whether a bank's outputs belong elsewhere than along the first axis that is not filtered.
    is_reshaped: bool = False


@lru_cache(1024)
def broadcast(axes: Shape, shape: Shape, taps_shape: Shape) -> Broadcast:
    """The library repeats rows of taps over leading axes, and makes them a bank for one line."""
    shape, lengths = tuple(shape), tuple(taps_shape[axis] for axis in axes)
    varying = [axis for axis, length in enumerate(taps_shape) if axis not in axes and length != 1]
    if not varying or len(axes) > 1:
        return Broadcast(lengths, shape, looped=next(iter(varying), None))

    (axis,), lines = (
        axes,
        [taps if n == 1 else n for n, taps in zip(shape, taps_shape, strict=True)],
    )
    rows = [1 if other < varying[0] else n for other, n in enumerate(lines)]
    rows[axis], lines[axis] = taps_shape[axis], shape[axis]
    is_in_order = tuple(rows) == tuple(taps_shape) and prod(rows[axis + 1 :]) == 1
    is_bank = prod(shape) == shape[axis] and axis in (0, len(shape) - 1)
    return Broadcast(
        (prod(rows) // lengths[0], *lengths),
        shape if is_bank else tuple(lines),
        None if is_in_order else tuple(rows),
        is_reshaped=is_bank and varying != [int(axis == 0)],
    )
