"""Time the Python package's recursive filters on the CPU, beside SciPy's.

Each time is the best of seven runs, and every result is checked against SciPy in float64.
"""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.signal

import firnace
from firnace import signal

SAMPLES, RUNS, PUSHES = 1 << 24, 7, 300
BAND = scipy.signal.butter(3, [300, 6000], "bandpass", fs=30_000, output="sos").astype("float32")
DRIFT = scipy.signal.butter(2, 0.1, "highpass", fs=30_000, output="sos")
EEG = scipy.signal.butter(4, 0.1, "highpass", fs=1000, output="sos")


def row(name: str, calls: list[Callable[[], Any]], error: float, number: int = 1) -> None:
    """The calls are firnace's and SciPy's."""
    if not error < 1e-6:
        sys.exit(f"{name} is wrong: its relative error is {error:.1e}")
    ours, theirs = (
        min(timeit.repeat(call, number=number, repeat=RUNS)) * 1e3 / number for call in calls
    )
    print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |", flush=True)


def distance(found: Any, exact: Any) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def main() -> None:
    line = np.random.default_rng(1).uniform(-1, 1, SAMPLES)
    frames = line[: SAMPLES // 385 * 385].reshape(-1, 385)
    jobs = [
        ("sosfilt", "band, one line of `f32`", BAND, line.astype("float32"), 0),
        ("sosfilt", "drift, one line", DRIFT, line, 0),
        ("sosfiltfilt", "band, 385 channels of `f32`", BAND, frames.astype("float32"), 0),
        ("sosfiltfilt", "drift, 385 channels", DRIFT, frames, 0),
        ("sosfiltfilt", "drift, 64 rows", DRIFT, line.reshape(64, -1), 1),
        ("sosfiltfilt", "drift, one line", DRIFT, line, 0),
    ]
    print("| Job | firnace, ms | SciPy, ms | Speed-up |\n|---|--:|--:|--:|")
    for function, name, sos, x, axis in jobs:
        ours = partial(getattr(signal, function), sos, x, axis, device="cpu")
        theirs = getattr(scipy.signal, function)
        error = distance(ours(), theirs(sos.astype(float), x.astype(float), axis))
        row(f"`{function}`, {name}", [ours, partial(theirs, sos, x, axis)], error)

    chunk, stream = line[:6400].reshape(64, 100), firnace.Plan.sections(EEG, device="cpu").stream()
    resumed = partial(scipy.signal.sosfilt, EEG, chunk, zi=np.zeros((len(EEG), 64, 2)))
    push = partial(stream.push, chunk)
    name = "A stream's push of 64 x 100, beside `zi`"
    row(name, [push, resumed], distance(push(), resumed()[0]), PUSHES)


if __name__ == "__main__":
    main()
