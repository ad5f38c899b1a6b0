"""Divides a filtered axis into pieces that overlap by the filter's reach."""

from itertools import accumulate, pairwise
from math import gcd
from typing import NamedTuple

import numpy as np

from ._launch import new_plan
from ._step import Step
from ._types import Array

# After this many reaches of a recursion, even the largest `float32` has died away.
RINGING = 8


class Cut(NamedTuple):
    """How one filtered axis is divided."""

    chunks: tuple[int, ...]
    # The samples that each chunk takes from a neighbour.
    depth: int
    # For each chunk, which outputs of its longer piece belong to it.
    kept: list[slice]


def ringing(step: Step, x: Array, taps: Array) -> int | None:
    """How far a sample matters to a recursion, if that is known and finite."""
    if type(taps) is not np.ndarray or taps.ndim > 1:
        return None
    try:
        return RINGING * new_plan(step, x.dtype, taps, taps.shape, "cpu").reach()
    except ValueError:
        # It does not decay, or has a fault that the call itself reports.
        return None


def reach(step: Step, number: int, taps: Array) -> int:
    """No output of taps depends on a sample this far from its own place."""
    return (step.taps_along(number, taps.shape) - 1) // step.up + 2


def cut(step: Step, number: int, chunks: tuple[int, ...], outputs: int, reach: int) -> Cut:
    # A piece that starts at a multiple of this has its outputs in the places of the whole array's.
    period = step.down // gcd(step.up, step.down)
    samples, depth = sum(chunks), -(-reach // period) * period
    borders = [0]
    for end in accumulate(chunks):
        border = end - end % period
        if borders[-1] + depth <= border <= samples - depth:
            borders.append(border)
    if len(borders) == 1:
        return Cut((samples,), 0, [slice(0, outputs)])

    lead = depth * step.up // step.down
    firsts = [border * step.up // step.down for border in borders]
    skipped = [lead if border or step.edge(number) == "wrap" else 0 for border in borders]
    counts = [end - first for first, end in pairwise([*firsts, outputs])]
    return Cut(
        tuple(end - first for first, end in pairwise([*borders, samples])),
        depth,
        [slice(first, first + count) for first, count in zip(skipped, counts, strict=True)],
    )
