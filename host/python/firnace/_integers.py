"""Exact results for integer samples, from arithmetic in floats.

A call takes the least precision whose error bound is under a half, so that a whole number rounds
to itself. Where even double precision is too little, samples and taps are cut into limbs of a few
bits. Each pair of limbs is then filtered exactly, and the results are shifted and added.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from math import inf, isfinite, log2, prod, sqrt
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from ._libraries import library_of
from ._memo import key_of
from ._ranges import converted
from ._step import Step
from ._types import WIDE, Array, DType, Shape, is_integer, name_of

# The bits of a float's significand.
SINGLE, DOUBLE = 24, 53
# A limb's results stay this far under 2^53, so that several of them add up exactly.
HEADROOM_BITS = 3
# docs/accuracy.md's `2 eps log2(L)` in roundings, for transforms of up to 2^32 points.
FFT_ROUNDINGS = 128
# A short line may still take a transform of this size.
LEAST_TRANSFORM = 1 << 14
# By default, docs/accuracy.md bounds the error as that of a sum of at least this many terms.
LEAST_WINDOW = 1024
# With no more taps than this, direct sums are about as fast, and need fewer limbs. With four times
# as many they still beat a transform in double precision.
FEW_TAPS = 64
# Limbs for taps that are not cut: exact while those, in units of their last bit, sum to under 2^31.
PLAIN_LIMB_BITS = 22
# Taps such as 1/4 keep sums exact too, if their last bit is no finer than this.
FINEST_FRACTION = 2.0**-8
# The sum of larger taps could overflow.
LARGEST_MEASURED = 1e290
# A look at larger taps takes little beside their call.
MOST_REMEMBERED_BYTES = 4 << 10


class Magnitudes(NamedTuple):
    """Bounds on the taps that make one output."""

    terms: int
    total: float
    largest: float
    # All are multiples of 1, of the finest fraction, or of nothing known.
    unit: float


class Limb(NamedTuple):
    """The bits of an integer from `low` on. The top limb has all that are left, and the sign."""

    low: int = 0
    bits: int | None = None

    def of(self, x: Array) -> Array:
        if self == WHOLE:
            return x
        library = library_of(x)
        # The top bit of an unsigned integer is no sign.
        bits = self.bits or (name_of(x.dtype) == "uint64" and 64 - self.low)
        shifted = library.cast(x, "int64") >> self.low
        return library.cast(shifted & ((1 << bits) - 1) if bits else shifted, "float64")

    def of_floats(self, value: Any) -> Any:
        """For a Python number or NumPy's floats. A fraction stays in the lowest limb."""
        shifted = value // (1 << self.low) if self.low else value
        return shifted % (1 << self.bits) if self.bits else shifted


WHOLE = Limb()


class Term(NamedTuple):
    """One filtering of a limb of the samples. Its result counts `2^shift` times."""

    step: Step
    taps: Array
    limb: Limb = WHOLE
    shift: int = 0
    is_whole: bool = False


def terms_of(step: Step, x: Array, taps: Array, shape: Shape | None = None) -> list[Term]:
    """The terms, highest first. With a `shape`, for any samples of `x`'s type and that shape."""
    stored = name_of(x.dtype)
    if not is_integer(step.dtype) or not is_integer(stored):
        return [Term(step, taps)]
    if step.is_recursive or step.ratios or 0 in taps.shape:
        return [Term(_summed(step, step.method, True), taps)]

    choice = _by_types(step, stored, shape or x.shape, taps.shape, magnitudes(step, taps))
    step, known, shared, is_settled = choice
    if is_settled:
        return [Term(step, taps)]
    peak = max(_peak_of_type(stored), fill := abs(step.fill[0]))
    # Looking at an array on a GPU would wait for it.
    if shape is None and library_of(x).card(x) is None:
        peak = max(peak_of(library_of(x).to_host(x)), fill)
    if not isfinite(peak) or (known and _is_precise(known, peak, shared, DOUBLE)):
        return [Term(step, taps)]
    if known and known.unit == 1 and known.largest <= 2**64 and len(step.lengths) < 2:
        return _cut_both(step, peak, taps, known, shared)

    if step.method == "fft":
        return [Term(step, taps)]
    step = step._replace(method="direct")
    if known and not known.unit:
        return [Term(step, taps)]
    return _terms(step, _limbs(peak, PLAIN_LIMB_BITS), [(taps, 0)], is_whole=False)


@lru_cache(1024)
def _by_types(
    step: Step, stored: str, shape: Shape, taps_shape: Shape, known: Magnitudes | None
) -> tuple[Step, Magnitudes | None, int, bool]:
    """The step with its method and its precision, the taps' magnitudes with the fill's unit, the
    samples that may share a transform, and whether that is precise for any samples of the type."""
    if known and step.fill[0] % 1:
        known = known._replace(unit=min(known.unit, FINEST_FRACTION))
    peak = max(_peak_of_type(stored), abs(step.fill[0]))
    shared = max(2 * _padded_size(step, shape, taps_shape), LEAST_TRANSFORM)
    is_auto, terms = step.method == "auto", known.terms if known else 0
    if known and {stored, step.dtype}.isdisjoint(WIDE):
        roundings = 4 * len(step.axes) * max(terms, LEAST_WINDOW)
        if is_auto and roundings * max(known.total, 1) * peak < 1 << SINGLE:
            return step, known, shared, True
        if step.method == "fft" and _is_precise(known, peak, shared, SINGLE):
            return step, known, shared, True
        is_direct = step.method == "direct" or (is_auto and terms <= 4 * FEW_TAPS)
        if is_direct and _is_precise(known, peak, 0, SINGLE):
            return _summed(step, "direct", step.is_double), known, 0, True
    method = "direct" if is_auto and terms <= FEW_TAPS else step.method
    shared = 0 if method == "direct" else shared
    is_precise = known is not None and _is_precise(known, peak, shared, DOUBLE)
    return _summed(step, method, True), known, shared, is_precise


@lru_cache(256)
def _summed(step: Step, method: str, is_double: bool) -> Step:
    return step._replace(method=method, is_double=is_double)


def magnitudes(step: Step, taps: Array) -> Magnitudes | None:
    """Of taps on a GPU, only their type tells anything."""
    library, name = library_of(taps), name_of(taps.dtype)
    if library.card(taps) is not None:
        count, largest = _count(step, taps.shape), _peak_of_type(name)
        return Magnitudes(count, count * largest, largest, 1) if is_integer(name) else None
    taps = library.to_host(taps)
    if taps.nbytes > MOST_REMEMBERED_BYTES:
        return _measured(step, taps)
    return _remembered(step, key_of(taps), taps.dtype, taps.shape)


@lru_cache(256)
def _remembered(step: Step, values: bytes, dtype: DType, shape: Shape) -> Magnitudes:
    return _measured(step, np.frombuffer(values, dtype).reshape(shape))


def _measured(step: Step, taps: NDArray[Any]) -> Magnitudes:
    sizes = np.abs(taps, dtype="float64")
    count, largest = _count(step, taps.shape), sizes.item(sizes.argmax())
    if not largest < LARGEST_MEASURED:
        return Magnitudes(count, inf, largest, 0)
    if step.kind == "kernel" and count < sizes.size:
        total = float(sizes.sum(step.axes).max())
    elif step.up > 1:
        rows = np.split(sizes, [*accumulate(step.lengths[:-1])])
        total = prod(float(np.bincount(np.arange(len(r)) % step.up, r).max()) for r in rows)
    else:
        total = prod(np.add.reduceat(sizes.ravel(), [0, *accumulate(step.lengths[:-1])]).tolist())
    for unit in (1, FINEST_FRACTION):
        if not (largest % unit or (sizes % unit).any()):
            return Magnitudes(count, total, largest, unit)
    return Magnitudes(count, total, largest, 0)


def _count(step: Step, taps_shape: Shape) -> int:
    if step.kind == "kernel":
        return -(-prod([taps_shape[axis] for axis in step.axes]) // step.up)
    return -(-taps_shape[0] // step.up)


def _padded_size(step: Step, shape: Shape, taps_shape: Shape) -> int:
    return prod(
        [shape[axis] + step.taps_along(at, taps_shape) for at, axis in enumerate(step.axes)]
    )


@lru_cache
def _peak_of_type(name: str) -> int:
    if name == "bool" or not is_integer(name):
        return 1
    return max(np.iinfo(name).max, -np.iinfo(name).min)


def peak_of(x: NDArray[Any]) -> int:
    return max(int(x.max(initial=0)), -int(x.min(initial=0)))


def _is_precise(taps: Magnitudes, peak: float, shared: int, bits: int) -> bool:
    """Whether the error is under a half, with floats of so many `bits`."""
    if shared:
        norm = sqrt(taps.total * min(taps.largest, taps.total))
        return 2 * FFT_ROUNDINGS * norm * peak * sqrt(shared) < 1 << bits
    roundings = 1 if taps.unit == 1 else 2 * (taps.terms + 1)
    return roundings * max(taps.total, 1) * peak < 1 << bits


def _cut_both(step: Step, peak: float, taps: Array, known: Magnitudes, shared: int) -> list[Term]:
    """The fewest terms whose results are exact."""
    if shared:
        room = DOUBLE - log2(2 * FFT_ROUNDINGS * sqrt(shared * known.terms))
    else:
        room = DOUBLE - HEADROOM_BITS - log2(known.terms)
    cuts = [
        (_limbs(peak, int(room) - bits), _limbs(known.largest, bits))
        for bits in range(1, int(room))
    ]
    limbs, taps_limbs = min(cuts, key=lambda cut: len(cut[0]) * len(cut[1]))
    if len(taps_limbs) > 1 and not is_integer(name_of(taps.dtype)):
        values = library_of(taps).to_host(taps).astype("float64")
        rows = [(limb.of_floats(values), limb.low) for limb in taps_limbs]
    else:
        rows = [(limb.of(taps), limb.low) for limb in taps_limbs]
    return _terms(step, limbs, rows, is_whole=True)


def _limbs(peak: float, bits: int) -> list[Limb]:
    """For integers up to `peak` in magnitude. No limb is past `2^bits` in magnitude."""
    lows = range(0, min(max(int(peak) - 1, 1).bit_length(), 64), bits)
    return [Limb(low, bits) for low in lows[:-1]] + [Limb(lows[-1])]


def _terms(
    step: Step, limbs: list[Limb], rows: list[tuple[Array, int]], *, is_whole: bool
) -> list[Term]:
    if len(limbs) == len(rows) == 1:
        return [Term(step, rows[0][0])]
    steps = [
        step._replace(dtype="float64", fill=(limb.of_floats(step.fill[0]), 0)) for limb in limbs
    ]
    terms = [
        Term(step, taps, limb, limb.low + low, is_whole)
        for step, limb in zip(steps, limbs, strict=True)
        for taps, low in rows
    ]
    return sorted(terms, key=lambda term: -term.shift)


def total(terms: list[Term], results: Iterable[Array], name: str) -> Array:
    """The sum of several terms' results, rounded and saturated to the type `name`."""
    # Added highest first, the estimate is exact until it is too large for later terms to cancel.
    estimate: Array = 0
    wrapped: Array = 0
    fractions: Array = 0
    for term, result in zip(terms, results, strict=True):
        xp, library, scale = array_namespace(result), library_of(result), 2.0**term.shift
        result = xp.round(result) if term.is_whole else result
        estimate = estimate + result * scale
        if not name.endswith("64") or term.shift >= 64:
            continue
        if term.is_whole:
            wrapped = wrapped + (library.cast(result, "int64") << term.shift)
        else:
            wrapped = wrapped + (converted(whole := xp.floor(result), "int64") << term.shift)
            fractions = fractions + (result - whole) * scale
    saturated = converted(estimate, name)
    if not name.endswith("64"):
        return saturated

    # The sum modulo 2^64 has every digit, and the estimate tells whether it is the whole sum.
    if not terms[0].is_whole:
        odd = library.cast(wrapped & 1, "float64")
        wrapped = wrapped + converted(xp.round(fractions + odd) - odd, "int64")
    value = library.cast(wrapped, "float64")
    value = xp.where(value < 0, value + 2.0**64, value) if name == "uint64" else value
    fits = xp.abs(estimate - value) < 2.0**32
    return library.cast(xp.where(fits, wrapped, library.cast(saturated, "int64")), name)
