"""Times random calls of every type and operation on a GPU, in copies of their arrays.

    python benches/python/mixed_shapes.py [--seed N] [--calls N] [--worst N]

`firnace bench shapes` draws only lines of f32 under taps. Here the first outputs of each call
are checked against SciPy's, on the corner of the array that they depend on.
"""

import argparse
from collections.abc import Callable
from functools import partial
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

import cupy
import numpy as np
import scipy.ndimage
import scipy.signal
from measure import copy_milliseconds_per_byte, milliseconds
from random_calls import Draw, words

import firnace

SAMPLES = 1 << 25
LINE_TYPES = ("float32", "float64", "int16", "complex64")
IMAGE_TYPES = ("float32", "float64", "uint8", "uint16")


class Case(NamedTuple):
    function: str
    shape: tuple[int, ...]
    dtype: str
    # They follow the samples, unless the function takes its coefficients first.
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    # The samples along each axis that hold the windows of the first quarter of their outputs.
    corner: tuple[int, ...]

    def __str__(self) -> str:
        settings = [*map(words, self.arguments), *(f"{k}={v}" for k, v in self.keywords.items())]
        return f"{self.function}({', '.join(settings)}) on {self.dtype}{list(self.shape)}"

    def call(self, root: Any, x: Any) -> Any:
        comes_last = self.function.endswith(("lfilter", "sosfilt"))
        arguments = (*self.arguments, x) if comes_last else (x, *self.arguments)
        result = attrgetter(self.function)(root)(*arguments, **self.keywords)
        return result[-1] if type(result) is tuple else result


def of_lines(draw: Draw) -> Case:
    length, axis = draw.size(1 << 12, SAMPLES), draw.pick(0, 1)
    taps, (up, down) = draw.size(3, 4096), draw.pick((1, 2), (1, 4), (1, 10), (2, 1), (160, 147))
    frame, sections = draw.pick(256, 400, 512, 1000, 2048), draw.size(1, 4)
    function, arguments, keywords = draw.pick(
        ("signal.lfilter", (scipy.signal.firwin(taps, 0.2), 1.0), {}),
        ("signal.lfilter", (scipy.signal.firwin(taps, 0.2), 1.0), {}),
        ("signal.resample_poly", (up, down), {}),
        ("signal.sosfilt", (scipy.signal.butter(2 * sections, 0.2, output="sos"),), {}),
        ("signal.stft", (), {"nperseg": frame, "return_onesided": False}),
    )
    dtype = draw.pick(*LINE_TYPES)
    if "nperseg" in keywords and dtype != "complex64":
        del keywords["return_onesided"]
    shape, corner = (
        (size, lines)[:: 1 - 2 * axis]
        for size, lines in ((length, SAMPLES // length), (1 << 13, 2))
    )
    return Case(function, shape, dtype, arguments, keywords | {"axis": axis}, corner)


def of_images(draw: Draw) -> Case:
    side, channels = draw.size(256, SAMPLES**0.5), draw.pick((), (), (), (3,))
    shape = (max(SAMPLES // (side * side * prod(channels)), 1), side, side, *channels)
    small, large = draw.size(3, 7) | 1, draw.size(3, 41) | 1
    function, size = draw.pick(
        ("gaussian_filter", large / 8),
        ("uniform_filter", draw.size(3, 121)),
        ("convolve", draw.random.random((large, large)) / large**2),
        ("gaussian_gradient_magnitude", small / 4),
        ("median_filter", small),
        ("maximum_filter", large),
    )
    keywords: dict[str, Any] = {"axes": (1, 2)}
    if function.endswith("filter") and not function.startswith("gaussian"):
        size, keywords = None, keywords | {"size": size}
    elif function.endswith("magnitude"):
        size = (0, size, size, 0)[: len(shape)]
    arguments, corner = () if size is None else (size,), (1, 96, 96, 3)[: len(shape)]
    return Case(f"ndimage.{function}", shape, draw.pick(*IMAGE_TYPES), arguments, keywords, corner)


def noise(case: Case) -> Any:
    random = cupy.random.default_rng(1)
    x = random.standard_normal(case.shape, "float32")
    if "complex" in case.dtype:
        x = x + 1j * random.standard_normal(case.shape, "float32")
    return ((128 + 30 * x).clip(0, 255) if "int" in case.dtype else x).astype(case.dtype)


def check(case: Case, x: Any, found: Any) -> None:
    corner = x[tuple(map(slice, case.corner))].get()
    expected = case.call(scipy, corner.astype(np.result_type(corner, float)))
    first = tuple(slice(max(size // 4, 1)) for size in expected.shape)
    error = abs(found[first].get() - expected[first]).max()
    if not error <= 0.5 * (found.dtype.kind in "iu") + 1e-4 * abs(expected).max():
        raise SystemExit(f"firnace is wrong by {error:.1e} on: {case}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--worst", type=int, default=10, help="how many calls to list")
    options = parser.parse_args()
    per_byte = copy_milliseconds_per_byte()
    kinds: tuple[Callable[[Draw], Case], ...] = (of_lines, of_images)
    timings = []
    for number in range(options.calls):
        case = kinds[number % 2](Draw(np.random.default_rng([options.seed, number])))
        x = noise(case)
        check(case, x, found := case.call(firnace, x))
        copy = per_byte * (x.nbytes + found.nbytes)
        timings.append((milliseconds(partial(case.call, firnace, x)) / copy, str(case)))
    timings.sort(reverse=True)
    for copies, call in timings[: options.worst]:
        print(f"{copies:6.2f}  {call}")
    median, most, worst = (timings[rank][0] for rank in (len(timings) // 2, len(timings) // 20, 0))
    print(f"median {median:.2f} copies, 95% within {most:.2f}, worst {worst:.2f}")


if __name__ == "__main__":
    main()
