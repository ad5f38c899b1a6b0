"""The GPU cases of `firnace bench`, their data, and the check that every rival must pass."""

from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[Any]

SAMPLES = 1 << 26
IMAGE = (8192, 8192)
VOLUME = (406, 406, 406)
ROWS = (1024, 65536)
CHECKED_OUTPUTS = 200


@dataclass(frozen=True)
class Case:
    """A filter in mode Same along each of `axes`, or a polynomial if there is no axis."""

    name: str
    taps: int
    shape: tuple[int, ...] = (SAMPLES,)
    dtype: str = "float32"
    complex_taps: bool = False
    per_row: bool = False
    # One kernel over all the axes, `taps` long on each.
    is_kernel: bool = False
    axes: tuple[int, ...] = (0,)
    edge: Literal["constant", "nearest"] = "constant"
    up: int = 1
    down: int = 1

    @property
    def start(self) -> int:
        """Where in the full convolution mode Same begins."""
        return (self.taps - 1) // 2

    def input(self) -> Samples:
        return noise(prod(self.shape), self.dtype, seed=1).reshape(self.shape)

    def coefficients(self) -> Samples:
        if self.dtype == "uint8":
            bell = np.exp(-8 * np.linspace(-1, 1, self.taps, dtype="float32") ** 2)
            return np.asarray(bell / bell.sum())
        lines = self.shape[:1] if self.per_row else ()
        shape = (*lines, *[self.taps] * (len(self.axes) if self.is_kernel else 1))
        dtype = self.dtype if self.complex_taps else np.finfo(self.dtype).dtype.name
        return noise(prod(shape), dtype, seed=2).reshape(shape)


def image(name: str, taps: int, *axes: int) -> Case:
    return Case(f"{name}-{taps}", taps, IMAGE, axes=axes, edge="nearest")


def lines(name: str, taps: int, channels: int = 1, up: int = 1, down: int = 1) -> Case:
    """Interleaved lines, as long as leaves the larger array about as large as a signal."""
    samples = SAMPLES // channels * down // max(up, down)
    shape = (samples, channels) if channels > 1 else (samples,)
    return Case(name, taps, shape, up=up, down=down)


SHAPES = [
    *(
        lines(f"channels-{channels}-{taps}", taps, channels)
        for channels, taps in ((2, 17), (2, 1001), (8, 1001), (385, 17), (385, 301))
    ),
    *(
        Case(f"short-rows-{length}-{taps}", taps, (SAMPLES // length, length), axes=(1,))
        for length, taps in ((8, 3), (64, 31), (256, 255))
    ),
    Case("decimate-80-4016", 4016, (SAMPLES // 2,), "complex64", down=80),
    Case("decimate-2000-40001", 40001, (SAMPLES // 2,), "complex64", down=2000),
    lines("resample-8-1-161", 161, up=8),
    lines("resample-4-1-4097", 4097, up=4),
    lines("resample-160-441", 8821, up=160, down=441),
    lines("resample-160-147-32001", 32001, up=160, down=147),
    lines("resample-160-147-channels-2", 3201, 2, up=160, down=147),
    lines("resample-44100-48001", 960021, up=44100, down=48001),
    lines("resample-1-12-channels-385", 241, 385, down=12),
    *(image("separable", taps, 0, 1) for taps in (33, 257)),
    Case("new-taps-1024-8192-8192", 8192, (1024, 8192), per_row=True, axes=(1,)),
    Case("new-taps-1-4194304-96000", 96000, (1, 1 << 22), per_row=True, axes=(1,)),
]

IMAGES = [
    *(
        Case(f"kernel-{taps}", taps, IMAGE, is_kernel=True, axes=(0, 1), edge="nearest")
        for taps in (3, 7, 15, 31, 101)
    ),
    *(
        Case(f"kernel-volume-{taps}", taps, VOLUME, is_kernel=True, axes=(0, 1, 2), edge="nearest")
        for taps in (3, 31)
    ),
    Case("separable-volume-17", 17, VOLUME, axes=(0, 1, 2), edge="nearest"),
    Case("rgb-u8-17", 17, (*IMAGE, 3), "uint8", axes=(0, 1), edge="nearest"),
]

CASES = {
    case.name: case
    for case in [
        *(Case(f"f32-{taps}", taps) for taps in (16, 64, 256, 1024, 2049, 4096, 16384, 131072)),
        Case("direct-1024", 1024),
        Case("c32-1024", 1024, (SAMPLES // 2,), "complex64", complex_taps=True),
        Case("f64-1024", 1024, (SAMPLES // 2,), "float64"),
        image("rows", 2049, 1),
        *(image("columns", taps, 0) for taps in (17, 65, 2049)),
        image("separable", 17, 0, 1),
        Case("per-row-255", 255, ROWS, per_row=True, axes=(1,)),
        Case("decimate-8", 128, (SAMPLES // 2,), "complex64", down=8),
        Case("resample-160-147", 3201, up=160, down=147),
        *SHAPES,
        *IMAGES,
        Case("polyval-f64-15", 16, (SAMPLES // 2,), "float64", axes=()),
        Case("host-1024", 1024),
        Case("host-pinned-1024", 1024),
    ]
}


@cache
def noise(count: int, dtype: str, seed: int) -> Samples:
    """Uniform in [-1, 1), in both parts of a complex number, or in 28 to 228 for bytes."""
    if dtype == "uint8":
        return np.random.default_rng(seed).integers(28, 229, count, np.uint8)
    part = np.finfo(dtype).dtype
    parts = count * np.dtype(dtype).itemsize // part.itemsize
    values: Samples = np.random.default_rng(seed).random(parts, dtype=part)
    values *= 2
    values -= 1
    return values.view(dtype)


def expected(case: Case, start: int, index: tuple[int, ...]) -> complex:
    """One output, by the textbook sum in double precision."""
    taps = case.coefficients()[index[0]] if case.per_row else case.coefficients()
    taps = taps.astype(np.complex128 if case.complex_taps else np.float64)
    if not case.axes:
        return complex(np.polyval(taps, float(case.input()[index])))

    places, weights = [], []
    for axis, (position, length) in enumerate(zip(index, case.shape, strict=True)):
        place, weight = np.array([position]), np.ones(1)
        if axis in case.axes:
            place, phase = np.divmod(start + position * case.down - np.arange(case.taps), case.up)
            inside = (place >= 0) & (place < length)
            counts = (phase == 0) & (inside | (case.edge == "nearest"))
            weight = (1 if case.is_kernel else taps) * counts
        places.append(place.clip(0, length - 1))
        weights.append(weight)
    window = case.input()[np.ix_(*places)] * (taps if case.is_kernel else 1)
    for weight in reversed(weights):
        window = (window * weight).sum(axis=-1)
    return complex(window)


@cache
def spot_values(case: Case, start: int) -> tuple[tuple[Samples, ...], Samples]:
    """The indices of the first, the last and some random outputs, and what they must be."""
    shape = [
        -(-length * case.up // case.down) if axis in case.axes else length
        for axis, length in enumerate(case.shape)
    ]
    count = prod(shape)
    flat = [0, count - 1, *np.random.default_rng(3).integers(count, size=CHECKED_OUTPUTS)]
    indices = np.unravel_index(flat, shape)
    values = [expected(case, start, index) for index in zip(*indices, strict=True)]
    return indices, np.array(values)


def checked_error(case: Case, found: Samples, wanted: Samples) -> float:
    """The relative L2 error. The limits refuse reduced precision, such as TF32."""
    error = float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    # A byte near 128 may be cut off, not rounded.
    limit = {"float64": 1e-12, "uint8": 1 / 128}.get(case.dtype, 1e-5)
    if not error <= limit:
        raise ValueError(f"wrong result: the error is {error:.1e}, and the limit {limit:.0e}")
    return error
