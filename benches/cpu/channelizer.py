"""Time firnace's channelizer on the CPU beside NumPy and scipy.fft, with both results checked.

Needs cargo, NumPy and SciPy, and a machine that is otherwise idle.
"""

import json
import os
import statistics
import sys
import timeit
from functools import partial

import numpy as np
import scipy.fft
from compare import ERROR_LIMIT, RUNS, Array, cargo_run
from numpy.lib.stride_tricks import sliding_window_view

SAMPLES = 1 << 25
BRANCH_TAPS = 16
BANDS = [64, 1024]
# The samples of a piece, which stays in the cache.
PIECE = 1 << 15


def channelize(rows: Array, weights: Array, output: Array) -> None:
    """`rows` hold a frame's step of samples each, and `weights` each tap twice, all as floats."""
    windows, step = sliding_window_view(rows, BRANCH_TAPS, axis=0), PIECE // output.shape[1]
    for first in range(0, len(output), step):
        sums = np.einsum("frq,qr->fr", windows[first : first + step], weights).view(np.complex64)
        output[first : first + step] = scipy.fft.fft(
            np.roll(sums, 1, axis=1), overwrite_x=True, workers=-1
        )


def check(padded: Array, taps: Array, output: Array) -> None:
    bands, lags = output.shape[1], np.arange(len(taps))
    frames, columns = np.divmod(np.linspace(0, output.size - 1, 200).astype(int), bands)
    exact = [
        np.sum(np.exp(2j * np.pi * band * lags / bands) * taps * padded[frame * bands + lags[::-1]])
        for frame, band in zip(frames, columns, strict=True)
    ]
    error = np.linalg.norm(output[frames, columns] - exact) / np.linalg.norm(exact)
    if not error <= ERROR_LIMIT:
        sys.exit(f"NumPy is wrong on {bands} bands: its relative error is {error:.1e}")


def main() -> None:
    cases = [f"bands-{bands}" for bands in BANDS]
    lines = cargo_run("-p", "firnace-cli", "--", "bench", "--device", "cpu", "--json", *cases)
    ours = {record["case"]: record["ms"] for record in map(json.loads, lines.splitlines())}
    random = np.random.default_rng(1)
    samples = random.uniform(-1, 1, 2 * SAMPLES).astype(np.float32).view(np.complex64)
    print(f"{os.cpu_count()} cores, NumPy {np.__version__}, SciPy {scipy.__version__}\n")
    print("| Case | firnace, ms | NumPy and scipy.fft, ms | Speed-up |\n|---|--:|--:|--:|")
    for case, bands in zip(cases, BANDS, strict=True):
        taps = random.uniform(-1, 1, BRANCH_TAPS * bands).astype(np.float32)
        padded = np.pad(samples, (len(taps) - 1, 0))[: SAMPLES + len(taps) - bands]
        rows, weights = padded.view(np.float32), taps[::-1].repeat(2)
        output = np.full((SAMPLES // bands, bands), np.nan, np.complex64)
        call = partial(
            channelize, rows.reshape(-1, 2 * bands), weights.reshape(-1, 2 * bands), output
        )
        ms = statistics.median(timeit.repeat(call, number=1, repeat=RUNS)) * 1e3
        check(padded, taps, output)
        print(f"| {case} | {ours[case]:.0f} | {ms:.0f} | {ms / ours[case]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
