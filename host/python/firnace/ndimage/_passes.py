"""A filter for each of several axes, as steps."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._dispatch import apply
from .._memo import frozen, memoized
from .._step import Step
from .._types import WIDE, Array, DType, Shape, is_complex, name_of, sample_type
from ._arguments import centered, filtered

Steps: TypeAlias = list[tuple[Step, NDArray[np.float64]]]


class Pass(NamedTuple):
    axis: int
    taps: NDArray[np.float64]
    mode: str
    origin: int = 0


def run_passes(steps: Steps, x: Array, output: Any) -> Array:
    for step, taps in steps[:-1]:
        x = apply(step, x, taps)
    step, taps = steps[-1]
    return filtered(step, x, taps, output)


def steps_of(
    passes: Sequence[Pass],
    rank: int,
    cval: Any,
    stored: DType,
    result: str,
    method: str,
    device: str | None,
) -> Steps:
    passes = passes or [Pass(max(rank - 1, 0), np.ones(1), "nearest")]
    step, taps = _joined(passes, cval, stored, result, method, device)
    if not any(step.fill) or list(step.axes) == sorted(step.axes):
        return [(step, taps)]
    # The library goes from the lowest axis to the highest, and here the order shows.
    name = name_of(stored)
    between = sample_type(is_wide=name in WIDE or result in WIDE, has_two_parts=is_complex(name))
    return [
        _joined([one], cval, stored, result if one is passes[-1] else between, method, device)
        for one in passes
    ]


def _joined(passes: Sequence[Pass], *settings: Any) -> tuple[Step, NDArray[np.float64]]:
    axes, taps, modes, origins = zip(*passes, strict=True)
    lengths, origins = tuple(map(len, taps)), tuple(map(operator.index, origins))
    step = _separable(lengths, axes, origins, modes, *settings)
    return step, frozen(np.concatenate(taps) if taps[1:] else taps[0])


@memoized
def _separable(lengths: Shape, *settings: Any) -> Step:
    """Filters of the same lengths share it, whatever their taps."""
    return centered("separable", *settings)._replace(lengths=lengths)
