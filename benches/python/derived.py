"""Times derived filters, f64 taps, boxes and any ratio on a GPU, in copies, beside CuPy.

    python benches/python/derived.py [--alone] [--sizes] [--dtype int16]

Every result is checked against SciPy's before it is timed.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.ndimage
import scipy.signal
from measure import copy_milliseconds_per_byte, milliseconds

import firnace

LINE, IMAGE = (1 << 26,), (8192, 8192)
# The last rows or samples are checked, from enough of them for the longest filter.
CHECKED, READ = 64, {LINE: 8192, IMAGE: 640}
Case = tuple[str, tuple[int, ...], Callable[[Any, Any], Any]]
CASES: list[Case] = [
    ("`savgol_filter`, 31, on a line", LINE, lambda root, x: root.signal.savgol_filter(x, 31, 3)),
    ("`detrend`, rows of 8192", IMAGE, lambda root, x: root.signal.detrend(x)),
    ("`sobel`", IMAGE, lambda root, x: root.ndimage.sobel(x)),
    ("`laplace`", IMAGE, lambda root, x: root.ndimage.laplace(x)),
    ("`gaussian_laplace`, sigma 2", IMAGE, lambda root, x: root.ndimage.gaussian_laplace(x, 2)),
    (
        "`gaussian_gradient_magnitude`, sigma 2",
        IMAGE,
        lambda root, x: root.ndimage.gaussian_gradient_magnitude(x, 2),
    ),
]


def low_pass(taps: int) -> Case:
    design = scipy.signal.firwin(taps, 0.2)
    return f"`lfilter`, {taps} `f64` taps", LINE, lambda root, x: root.signal.lfilter(design, 1, x)


def box(size: int) -> Case:
    return f"`uniform_filter`, {size}", IMAGE, lambda root, x: root.ndimage.uniform_filter(x, size)


SIZES = [*map(low_pass, (31, 257, 1024, 4097)), *map(box, (15, 31, 101, 301, 1001))]


def resampler_copies(ratio: float, per_byte: float) -> float:
    """Of a tone, whose resampled values are known."""
    turns = 0.4 * min(ratio, 1)
    x = cupy.sin(2 * np.pi * turns * cupy.arange(LINE[0])).astype("float32")
    resampler = firnace.Resampler(ratio)
    found = resampler(x)
    error = abs(found - cupy.sin(2 * np.pi * turns / ratio * cupy.arange(found.size)))
    if not error[10_000:-10_000].max() < 1e-5:
        raise SystemExit(f"the resampler is wrong at a ratio of {ratio}")
    return milliseconds(partial(resampler, x)) / float(per_byte * (x.nbytes + found.nbytes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--alone", action="store_true", help="leave CuPy out")
    parser.add_argument("--sizes", action="store_true", help="time f64 taps, boxes and ratios")
    parser.add_argument("--dtype", choices=["float32", "int16"], default="float32")
    options = parser.parse_args()
    roots = [firnace] if options.alone else [firnace, cupyx.scipy]
    print("| Case | firnace, copies | CuPy |\n|---|--:|--:|")
    per_byte = copy_milliseconds_per_byte()
    for title, shape, call in SIZES if options.sizes else CASES:
        x, row = 1000 * cupy.random.default_rng(1).standard_normal(shape, "float32"), [title]
        x = x.astype(options.dtype)
        copy = per_byte * (x.nbytes + call(firnace, x).nbytes)
        expected = call(scipy, x[-READ[shape] :].get().astype(float))[-CHECKED:]
        for root in roots:
            found = call(root, x)[-CHECKED:].get()
            error = np.abs(found - expected).max() - 0.5 * (found.dtype.kind == "i")
            if not error < 1e-4 * np.abs(expected).max():
                raise SystemExit(f"{root.__name__} is wrong by {error:.1e} on: {title}")
            row.append(f"{milliseconds(partial(call, root, x)) / copy:.2f}")
        print(f"| {' | '.join(row)} |", flush=True)
    for ratio in (0.1, 1.0001, 48 / 44.1) if options.sizes and options.dtype == "float32" else ():
        print(f"| `Resampler`, {ratio:.5g} | {resampler_copies(ratio, per_byte):.2f} |")


if __name__ == "__main__":
    main()
