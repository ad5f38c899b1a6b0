"""Time the CPU backend beside OpenCV on an image of 8192 x 8192 f32, with both results checked.

Needs cargo, NumPy and opencv-python, and a machine that is otherwise idle.
"""

import json
import os
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from compare import ERROR_LIMIT, RUNS, Array, cargo_run

SIDE = 8192
CASES = ["separable-17", "kernel-3", "kernel-7", "kernel-31"]


def rival(case: str, image: Array, output: Array) -> tuple[Callable[[], object], Array]:
    """Give OpenCV's call, and the kernel that it correlates with."""
    kind, size = case.split("-")
    taps = np.random.default_rng(2).uniform(-1, 1, (int(size),) * 2).astype(np.float32)
    edge = cv2.BORDER_REPLICATE
    if kind == "kernel":
        return partial(cv2.filter2D, image, -1, taps, output, borderType=edge), taps
    down, along = taps[:2]
    call = partial(cv2.sepFilter2D, image, -1, along, down, output, borderType=edge)
    return call, np.outer(down, along)


def check(case: str, image: Array, kernel: Array, output: Array) -> None:
    spots = np.linspace(0, SIDE - 1, 200).astype(int)
    windows = (spots[:, None] + np.arange(len(kernel)) - len(kernel) // 2).clip(0, SIDE - 1)
    exact = np.array([np.sum(image[np.ix_(at, at)] * kernel.astype(float)) for at in windows])
    error = np.linalg.norm(output[spots, spots] - exact) / np.linalg.norm(exact)
    if not error <= ERROR_LIMIT:
        sys.exit(f"OpenCV is wrong on {case}: its relative error is {error:.1e}")


def main() -> None:
    lines = cargo_run("-p", "firnace-cli", "--", "bench", "--device", "cpu", "--json", *CASES)
    ours = {record["case"]: record["ms"] for record in map(json.loads, lines.splitlines())}
    image = np.random.default_rng(1).uniform(-1, 1, (SIDE, SIDE)).astype(np.float32)
    print(f"{os.cpu_count()} cores, OpenCV {cv2.__version__}\n")
    print("| Case | firnace, ms | OpenCV, ms | Speed-up |\n|---|--:|--:|--:|")
    for case in CASES:
        output = np.full_like(image, np.nan)
        call, kernel = rival(case, image, output)
        ms = statistics.median(timeit.repeat(call, number=1, repeat=RUNS)) * 1e3
        check(case, image, kernel, output)
        print(f"| {case} | {ours[case]:.0f} | {ms:.0f} | {ms / ours[case]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
