"""Times the derived filters on a card, in copies of their arrays, beside CuPy.

    python benches/python/derived.py [--alone]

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
from measure import milliseconds

import firnace

LINE, IMAGE = (1 << 26,), (8192, 8192)
# The last rows or samples are checked, from twice as many.
CHECKED = 64
CASES: list[tuple[str, tuple[int, ...], Callable[[Any, Any], Any]]] = [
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--alone", action="store_true", help="leave CuPy out")
    roots = [firnace] if parser.parse_args().alone else [firnace, cupyx.scipy]
    print("| Case | firnace, copies | CuPy |\n|---|--:|--:|")
    for title, shape, call in CASES:
        x, row = cupy.random.default_rng(1).standard_normal(shape, "float32"), [title]
        copy = milliseconds(partial(cupy.copyto, cupy.empty_like(x), x))
        expected = call(scipy, x[-2 * CHECKED :].get().astype(float))[-CHECKED:]
        for root in roots:
            error = np.abs(call(root, x)[-CHECKED:].get() - expected).max()
            if not error < 1e-4 * np.abs(expected).max():
                raise SystemExit(f"{root.__name__} is wrong by {error:.1e} on: {title}")
            row.append(f"{milliseconds(partial(call, root, x)) / copy:.2f}")
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
