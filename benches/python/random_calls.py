"""Times random calls with default options on the CPU, beside SciPy, and prints the worst ratios.

    python benches/python/random_calls.py [--seed N] [--calls N] [--only FUNCTION,...] [--install]

Half of the cases get new coefficients with every call, so that no plan is used twice.
Every case is checked against SciPy's result before it is timed.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage
import scipy.signal

import firnace

Shape = tuple[int, ...]
# The arguments of a call, from a factor near 1 that makes its coefficients new.
Arguments = Callable[[float], tuple[Any, ...]]
MOST_SAMPLES = 1 << 21
# SciPy's direct sums get about this many products, to keep the run short.
MOST_PRODUCTS = 1 << 27
SECONDS, LEAST_RUNS, MOST_RUNS = 0.025, 3, 41


class Draw:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def size(self, least: float, most: float) -> int:
        return round(float(least * (max(most, least) / least) ** self.random.random()))

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def array(self, shape: Shape, *dtypes: str) -> Any:
        dtype, values = self.pick(*dtypes), self.random.standard_normal(shape)
        if "complex" in dtype:
            values = values + 1j * self.random.standard_normal(shape)
        return (abs(30 * values) if "int" in dtype else values).astype(dtype)

    def lines(self, shortest: int, *dtypes: str) -> tuple[Any, int]:
        """A line, or rows or columns of them, and its axis."""
        length = self.size(shortest, MOST_SAMPLES)
        others, axis = self.size(2, min(MOST_SAMPLES // length, 4096)), self.pick(None, 0, 1)
        shape = (length,) if axis is None else (others, length) if axis else (length, others)
        return self.array(shape, *dtypes or ("float64", "float32", "int16")), axis or 0

    def image(self, rank: int = 0) -> Any:
        rank = rank or self.pick(1, 2, 2, 3)
        side = self.size(8, MOST_SAMPLES ** (1 / rank))
        shape = tuple(self.size(max(side / 2, 8), side) for _ in range(rank))
        return self.array(shape, "float64", "float32", "uint8", "int16")

    def reach(self, x: Any, most: int) -> int:
        """An odd length of a window along every axis."""
        return self.size(3, min(most, *x.shape, (MOST_PRODUCTS / 8 / x.size) ** (1 / x.ndim))) | 1


def convolution(draw: Draw, name: str) -> Arguments:
    x = draw.image(2 if name.endswith("2d") else 0)
    most = (MOST_PRODUCTS / x.size) ** 0.5 if name.endswith("2d") else x.size
    h = draw.array(tuple(draw.size(2, min(n, most)) for n in x.shape), "float64", x.dtype.name)
    return lambda new: (x, h * new if h.dtype.kind == "f" else np.roll(h, hash(new)))


def recursion(draw: Draw, name: str) -> Arguments:
    (x, axis), order, cutoff = draw.lines(64), draw.size(1, 6), draw.random.uniform(0.05, 0.8)
    if name.startswith("sos"):
        return lambda new: (scipy.signal.butter(order, cutoff * new, output="sos"), x, axis)
    if draw.pick(True, False):
        return lambda new: (*scipy.signal.butter(order, cutoff * new), x, axis)
    taps = draw.size(2, min(x.shape[axis] / 4, MOST_PRODUCTS / x.size, 1000))
    return lambda new: (scipy.signal.firwin(taps, cutoff * new), 1.0, x, axis)


def rate_change(draw: Draw, name: str) -> Arguments:
    x, axis = draw.lines(64)
    up, down = draw.pick((1, 2), (2, 1), (3, 2), (1, 10), (147, 160), (4, 1))
    if name == "upfirdn":
        h = draw.array((draw.size(2, 20 * max(up, down)),), "float64")
        return lambda new: (h * new, x, up, down, axis)
    if name == "decimate":
        return lambda new: (x, max(up, down) % 13, None, "iir", axis)
    return lambda new: (x, up, down, axis, ("kaiser", 5 * new))


def spectrum(draw: Draw, name: str) -> Arguments:
    x, _ = draw.lines(256)
    x = x if x.shape[-1] >= 256 else np.ascontiguousarray(x.T)
    if name in ("csd", "coherence"):
        y = x[..., ::-1].copy()
        return lambda new: (x, y, new)
    return lambda new: (x,) if name == "hilbert" else (x, new)


def along_lines(draw: Draw, name: str) -> Arguments:
    x, axis = draw.lines(16)
    length = draw.size(5, min(x.shape[axis] - 1, MOST_PRODUCTS / x.size, 501)) | 1
    h = draw.array((length,), "float64")
    by_name: dict[str, Arguments] = {
        "detrend": lambda new: (x, axis),
        "savgol_filter": lambda new: (x, length, 3, 1, new, axis),
        "gaussian_filter1d": lambda new: (x, length / 8 * new, axis),
        "convolve1d": lambda new: (x, h * new, axis),
        "correlate1d": lambda new: (x, h * new, axis),
    }
    return by_name.get(name, lambda new: (x, length, axis))


def over_images(draw: Draw, name: str) -> Arguments:
    x = draw.image(2 if name.endswith("2d") else 0)
    length = draw.reach(x, 31)
    if name.startswith("gaussian"):
        return lambda new: (x, length / 8 * new)
    if name in ("convolve", "correlate"):
        h = draw.array((length,) * x.ndim, "float64")
        return lambda new: (x, h * new)
    if name.startswith("binary"):
        x = x > x.mean()
    is_sized = not name.startswith(("binary", "sobel", "prewitt", "laplace"))
    return lambda new: (x, length) if is_sized else (x,)


FAMILIES: dict[tuple[str, Callable[[Draw, str], Arguments]], str] = {
    ("signal", convolution): "convolve correlate fftconvolve oaconvolve convolve2d correlate2d",
    ("signal", recursion): "lfilter filtfilt sosfilt sosfiltfilt",
    ("signal", rate_change): "upfirdn resample_poly decimate",
    ("signal", spectrum): "welch periodogram csd coherence spectrogram stft hilbert",
    ("signal", along_lines): "detrend savgol_filter",
    ("signal", over_images): "medfilt medfilt2d",
    ("ndimage", along_lines): "convolve1d gaussian_filter1d uniform_filter1d maximum_filter1d",
    ("ndimage", over_images): "convolve correlate gaussian_filter uniform_filter median_filter"
    " minimum_filter grey_opening binary_erosion binary_closing sobel laplace gaussian_laplace"
    " gaussian_gradient_magnitude",
}


class Timing(NamedTuple):
    ratio: float
    ours: float
    theirs: float
    call: str

    def __str__(self) -> str:
        return f"{self.ratio:6.2f} {self.ours:9.1f} {self.theirs:9.1f}  {self.call}"


def words(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def check(result: Any, reference: Any, call: str) -> None:
    found, expected = (one[-1] if type(one) is tuple else one for one in (result, reference))
    slack = 0.0
    if found.dtype.kind in "iu" and expected.dtype.kind == "f":
        expected, slack = expected.clip(np.iinfo(found.dtype).min, np.iinfo(found.dtype).max), 0.5
    error = np.abs(found * 1.0 - expected).max()
    if not error <= slack + 1e-4 * np.abs(expected).max():
        raise SystemExit(f"firnace is wrong by {error:.1e} on: {call}")


def microseconds(function: Callable[..., Any], arguments: Arguments, is_renewed: bool) -> float:
    given, times = arguments(1.0), list[float]()
    while len(times) < LEAST_RUNS or (len(times) < MOST_RUNS and sum(times) < SECONDS):
        given = arguments(1 + (1 + len(times)) / 1024) if is_renewed else given
        start = time.perf_counter()
        function(*given)
        times.append(time.perf_counter() - start)
    return 1e6 * median(times)


def timing(name: str, arguments: Arguments, is_renewed: bool, installs: bool) -> Timing:
    given = arguments(1.0)
    call = f"{name}({', '.join(map(words, given))}){', new' * is_renewed}"
    # SciPy truncates integers, which only `install` follows, and it sums some singles as such.
    wide = (
        a * np.float64(1) if isinstance(a, np.ndarray) and a.dtype != bool else a for a in given
    )
    reference = attrgetter(name)(scipy)(*given if installs else wide)
    theirs = microseconds(attrgetter(name)(scipy), arguments, is_renewed)
    if installs:
        firnace.install()
    function = attrgetter(name)(scipy if installs else firnace)
    check(function(*given), reference, call)
    ours = microseconds(function, arguments, is_renewed)
    firnace.uninstall()
    return Timing(theirs / ours, ours, theirs, call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--only", help="names of functions")
    parser.add_argument("--worst", type=int, default=10, help="how many calls to list")
    parser.add_argument("--install", action="store_true", help="call SciPy under install()")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    functions = [
        (package, family, name)
        for (package, family), names in FAMILIES.items()
        for name in names.split()
        if not options.only or name in options.only.split(",")
    ]
    timings = []
    for number in range(options.calls):
        draw = Draw(np.random.default_rng([options.seed, number]))
        package, family, name = functions[number % len(functions)]
        timings.append(
            timing(f"{package}.{name}", family(draw, name), draw.pick(True, False), options.install)
        )
    timings.sort()
    print(" Ratio   firnace     SciPy, in microseconds", *timings[: options.worst], sep="\n")
    print("\n| SciPy takes | Calls | Median ratio | Slower than SciPy | Worst ratio |")
    print("|---|--:|--:|--:|--:|")
    for title, low, high in (("Under 0.1 ms", 0, 1e2), ("To 1 ms", 1e2, 1e3), ("More", 1e3, 1e99)):
        if ratios := [one.ratio for one in timings if low <= one.theirs < high]:
            slower = sum(ratio < 1 for ratio in ratios)
            print(
                f"| {title} | {len(ratios)} | {median(ratios):.1f} | {slower} | {ratios[0]:.2f} |"
            )


if __name__ == "__main__":
    main()
