"""What `ndimage` needs of a plan to give SciPy's results, which are summed in double precision.

On the host, a result in single precision is summed in double too. Most cards are slow at that, so
they sum a mean or a derivative along an axis by parts, and only other derivatives in double.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._libraries import library_of
from ._memo import key_of
from ._step import Step
from ._types import SINGLES, WIDE, Array, DType, Shape, is_complex, is_integer, name_of

# Weights are a derivative if their sum is at most this share of that of their magnitudes.
CANCELLED = 1e-2
# Sums by parts are direct, so a longer derivative is faster by transforms in double precision.
LONGEST_BY_PARTS = 255
# A look at weights on a GPU would wait for it. Up to this many may be a derivative.
MOST_UNSEEN = 125
MOST_REMEMBERED_BYTES = 64 << 10


def fitted(step: Step, x: Array, taps: Array, card: int | None) -> Step:
    """The step for these samples, which are on `card` or on the host, and these weights."""
    library, arrays = library_of(taps), (x.dtype, card is not None)
    if library.card(taps) is not None:
        return _for_weights(step, *arrays, int(np.prod(taps.shape)))
    taps = library.to_host(taps)
    if card is None and (step.kind != "kernel" or np.count_nonzero(taps) == taps.size):
        return _without_zeros(step, x.dtype)
    if taps.nbytes > MOST_REMEMBERED_BYTES:
        return _for_weights(step, *arrays, taps)
    return _remembered(step, *arrays, key_of(taps), taps.dtype, taps.shape)


@lru_cache(256)
def _without_zeros(step: Step, stored: DType) -> Step:
    """On the host only a kernel's zeros count, so all other weights have the same step."""
    return _for_weights(step, stored, False, np.ones(1))


@lru_cache(256)
def _remembered(
    step: Step, stored: DType, is_on_card: bool, values: bytes, dtype: DType, shape: Shape
) -> Step:
    return _for_weights(step, stored, is_on_card, np.frombuffer(values, dtype).reshape(shape))


def _for_weights(step: Step, stored: DType, is_on_card: bool, taps: NDArray[Any] | int) -> Step:
    """Of weights on a GPU, only their number is known."""
    name, has_two_parts = name_of(stored), is_complex(step.dtype)
    # No GPU sums complex samples directly without their zeros.
    can_skip = not (
        has_two_parts and step.method == "direct" and (is_on_card or step.place != "cpu")
    )
    has_zeros = isinstance(taps, int) or not taps.all()
    skips_zeros = step.kind == "kernel" and has_zeros and can_skip and not is_integer(name)
    step = step._replace(skips_zeros=skips_zeros, gains=())
    if skips_zeros and step.method == "auto" and not has_two_parts and _has_hole(taps):
        # The screen could clear no output of a transform, and its repairs are slower.
        step = step._replace(method="direct")
    if step.dtype not in SINGLES or name in WIDE or step.is_double:
        return step
    if not is_on_card or has_two_parts:
        return step._replace(is_double=True)
    if isinstance(taps, int):
        return step._replace(is_double=taps <= MOST_UNSEEN)
    rows = np.split(taps.astype("float64").ravel(), np.cumsum(step.lengths[:-1], dtype=int))
    with np.errstate(all="ignore"):
        if step.kind == "kernel":
            return step._replace(is_double=_cancels(rows[0]))
        has_derivative = any(map(_cancels, rows))
        gains = tuple(gain for row in rows if (gain := _gain(row, has_derivative)) is not None)
        if len(gains) == len(rows) and step.method != "fft":
            return step._replace(gains=gains)
        return step._replace(is_double=any(_cancels(row) or _is_mean(row) for row in rows))


def _has_hole(taps: NDArray[Any] | int) -> bool:
    """Whether a zero lies in the middle half of each axis, which is all that the screen probes."""
    if isinstance(taps, int):
        return False
    return not taps[tuple(slice((n + 1) // 4, n - (n + 1) // 4) for n in taps.shape)].all()


def _cancels(row: NDArray[np.float64]) -> bool:
    return bool(abs(row.sum()) <= CANCELLED * abs(row).sum())


def _is_mean(row: NDArray[np.float64]) -> bool:
    return bool(abs(row.sum() - 1) < 1e-12 and row.min() >= 0)


def _gain(row: NDArray[np.float64], has_derivative: bool) -> float | None:
    """The sum of weights that can go by parts. Beside a derivative, any short ones do."""
    if not _is_mean(row):
        return float(row.sum()) if has_derivative and len(row) <= LONGEST_BY_PARTS else None
    # A sample meets the sum of the weights beyond its own, and loses digits if that is far larger.
    beyond = np.minimum(row.cumsum(), row[::-1].cumsum()[::-1])
    return 1.0 if (beyond <= len(row) * row).all() else None
