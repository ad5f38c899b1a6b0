"""A filter for each of several axes, as steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._dispatch import apply
from .._memo import frozen
from .._step import Step
from .._types import WIDE, Array, DType, is_complex, name_of, sample_type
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
    def joined(passes: Sequence[Pass], result: str) -> tuple[Step, NDArray[np.float64]]:
        axes, taps, modes, origins = zip(*passes, strict=True)
        step = centered("separable", axes, origins, modes, cval, stored, result, method, device)
        return step._replace(lengths=tuple(map(len, taps))), frozen(np.concatenate(taps))

    step, taps = joined(passes or [Pass(max(rank - 1, 0), np.ones(1), "nearest")], result)
    if not any(step.fill) or list(step.axes) == sorted(step.axes):
        return [(step, taps)]
    # The library goes from the lowest axis to the highest, and here the order shows.
    name = name_of(stored)
    between = sample_type(is_wide=name in WIDE or result in WIDE, has_two_parts=is_complex(name))
    return [joined([one], result if one is passes[-1] else between) for one in passes]
