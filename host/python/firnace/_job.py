"""A step on arrays of known shapes and types, reduced to what one plan of the library takes."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

from ._step import Step
from ._types import NARROW, WIDE, DType, Shape, is_complex, name_of, sample_type

# A plan for no more taps than this is small, whatever they are.
FEWEST_TAPS_OF_DATA = 1 << 13
# Work in products of a direct sum. This much takes about a tenth of a second.
LONG_WORK = 1 << 31
# What a sample costs at the least, and what a coefficient adds to a tap of a recursive response.
SAMPLE_WORK, COEFFICIENT_WORK = 256, 512
# The taps of that response that even the shortest call follows.
LEAST_RESPONSE = 1 << 16


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    step: Step
    # A kernel's lengths along the filtered axes, or else rows of taps, or the taps as they are.
    taps_shape: Shape
    # What taps on a card must be.
    taps_type: str
    # The types of the arithmetic, and of the arrays that the plan reads and writes.
    sample_type: str
    reads: str
    writes: str
    # Equal for jobs that one plan can do.
    plan_key: tuple[Any, ...]
    # Those of the input, once it is broadcast, and of the output.
    shape: Shape
    output_shape: Shape
    # What the taps are broadcast to, if that takes a copy or they must be transposed.
    spread: Shape | None
    # An axis along which a kernel of several dimensions varies. That takes a call for each place.
    looped: int | None
    is_input_ready: bool
    are_taps_ready: bool
    # Taps about as large as the samples are seldom seen again, so their plan is not kept.
    are_taps_data: bool
    is_long: bool


@lru_cache(1024)
def job_of(step: Step, given: Shape, dtype: DType, taps_shape: Shape, taps_dtype: DType) -> Job:
    stored, taps_stored = name_of(dtype), name_of(taps_dtype)
    is_wide = step.is_double or stored in WIDE or step.dtype in WIDE
    turns = step.shift is not None or step.kind == "bands" or step.fill[1] != 0
    samples = sample_type(
        is_wide=is_wide, has_two_parts=is_complex(stored) or is_complex(taps_stored) or turns
    )
    taps_type = sample_type(is_wide=is_wide, has_two_parts=is_complex(taps_stored))
    reads = sample_type(is_wide=is_wide, has_two_parts=is_complex(stored))
    if samples == "float32" and stored in NARROW:
        reads = stored
    writes = reads if reads == step.dtype and reads in NARROW else samples

    shape, output_shape = tuple(given), step.output_shape(given, taps_shape)
    spread = looped = None
    all_taps, samples_given = prod(taps_shape), prod(shape)
    if step.kind == "kernel":
        others = [axis for axis in range(len(shape)) if axis not in step.axes]
        varying = [axis for axis in others if taps_shape[axis] != 1]
        lengths = tuple(taps_shape[axis] for axis in step.axes)
        if len(lengths) > 1:
            taps_shape, looped = lengths, next(iter(varying), None)
        elif varying:
            shape, spread = _paired(step.axes[0], shape, taps_shape, output_shape, varying[0])
            taps_shape = (prod(spread or taps_shape) // max(lengths[0], 1), *lengths)
        else:
            taps_shape = lengths

    return Job(
        step,
        tuple(taps_shape),
        taps_type,
        samples,
        reads,
        writes,
        plan_key=(step, tuple(taps_shape), taps_dtype, samples, reads, writes),
        shape=shape,
        output_shape=output_shape,
        spread=spread,
        looped=looped,
        is_input_ready=reads == stored and shape == tuple(given),
        are_taps_ready=taps_type == taps_stored,
        are_taps_data=step.kind == "kernel"
        and all_taps > max(FEWEST_TAPS_OF_DATA, samples_given // 2 - 1),
        is_long=is_long(step, max(samples_given, prod(output_shape)), all_taps),
    )


def is_long(step: Step, samples: int, taps: int) -> bool:
    """Whether a call may take long enough for Ctrl-C to matter."""
    if step.is_recursive:
        response = max(samples, LEAST_RESPONSE)
        per_sample = COEFFICIENT_WORK * taps + (samples if step.method == "direct" else 0)
        return response * per_sample > LONG_WORK
    return (samples + SAMPLE_WORK) * (taps // step.up + SAMPLE_WORK) > LONG_WORK


def _paired(
    axis: int, shape: Shape, taps_shape: Shape, output_shape: Shape, first_varying: int
) -> tuple[Shape, Shape | None]:
    """The shapes of the input and of the taps for a filter to each line.

    The library repeats its rows of taps over leading axes, and makes a bank of them for one line.
    """
    last = len(shape) - 1
    rows = [1 if other < first_varying else n for other, n in enumerate(output_shape)]
    rows[axis] = taps_shape[axis]
    is_in_order = tuple(rows) == tuple(taps_shape) and prod(rows[axis + 1 :]) == 1
    if prod(shape) != shape[axis] or axis not in (0, last):
        shape = (*output_shape[:axis], shape[axis], *output_shape[axis + 1 :])
    return shape, None if is_in_order else tuple(rows)
