"""Where a step's outputs lie, for arrays that do not exist yet.

A plan tells this for all others. It cannot for a lazy array's lazy taps, nor for the sizes that
PyTorch's compiler keeps as symbols.
"""

from ._step import Framing, Step
from ._types import Shape


def start(step: Step, number: int, samples: int, taps: int) -> int:
    """Where the first output lies in the full convolution."""
    if step.mode == "centered":
        origin = step.origins[number]
        start = (taps - 1) // 2 - origin if step.correlate else taps // 2 + origin
    elif step.mode == "valid":
        start = min(samples, taps) - 1
    else:
        start = (taps - 1) // 2 if step.mode == "same" else 0
    return start + (step.outputs[0] * step.down if step.outputs else 0)


def length(step: Step, samples: int, taps: int) -> int:
    if step.outputs:
        return step.outputs[1] - step.outputs[0]
    if step.ratios:
        # In the Rust library's units of 2^-64 samples, and with its rounding.
        up, down = step.ratios[0].as_integer_ratio()
        return max(-((2**39 - int(samples) * 2**64) // -(-down * 2**64 // up)), 0)
    if step.mode == "full" and samples:
        undecimated = (samples - 1) * step.up + taps
    elif step.mode == "valid" and samples:
        undecimated = max(samples, taps) - min(samples, taps) + 1
    else:
        undecimated = samples * step.up
    return (undecimated + step.down - 1) // step.down


def frame_count(framing: Framing, samples: int) -> int:
    room = samples + framing.before + framing.after - framing.length
    if samples and room < 0:
        raise ValueError(
            f"the signal has {samples} samples, too few for frames of {framing.length}"
        )
    return room // framing.hop + 1 if samples else 0


def frames_of(framing: Framing, samples: int, first: int, end: int) -> tuple[Shape, Framing]:
    """The range of samples that a range of frames needs, and the framing of just those."""
    low = first * framing.hop - framing.before
    high = (end - 1) * framing.hop - framing.before + framing.length
    # A frame past an end reads as far back from it.
    start = min(max(min(low, 2 * samples - high - 1), 0), samples - 1)
    stop = max(min(max(high, 1 - low), samples), start + 1)
    return (start, stop), framing._replace(before=start - low, after=high - stop)


def frames_shape(step: Step, shape: Shape) -> Shape:
    """That of spectra, or of their inverse."""
    (axis,), framing = step.axes, step.framing
    if step.kind == "inverse":
        covered = (shape[axis] - 1) * framing.hop + framing.length - framing.before - framing.after
        return (*shape[:axis], max(covered, 0) if shape[axis] else 0)
    frames = () if framing.averages else (frame_count(framing, shape[axis]),)
    first, width = int(framing.quantity == "cross"), framing.bands or framing.bins
    return (*shape[first:axis], *frames, *shape[axis + 1 :], width)


def output_shape(step: Step, shape: Shape, taps_shape: Shape) -> Shape:
    if step.is_spectral:
        return frames_shape(step, shape)
    output = list(shape)
    if step.kind == "kernel":
        output = [taps if n == 1 else n for n, taps in zip(shape, taps_shape, strict=True)]
    for number, axis in enumerate(step.axes):
        output[axis] = length(step, shape[axis], step.taps_along(number, taps_shape))
    return (*output, step.bands) if step.kind == "bands" else tuple(output)
