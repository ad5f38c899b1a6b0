"""Time recursive filters beside SciPy, and the resampler for listening beside soxr and rubato.

Each time is the best of seven runs, and every result is checked. Needs cargo, SciPy and soxr.
"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from compare import SAMPLES, Array, cargo_run
from scipy import signal

RUNS = 7
TONE = 1000


def in_rust(job: str, x: Array) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(Path(folder, "x.f32"))
        arguments = ["--", "offline", job, str(x.size // len(x)), folder]
        ms = float(cargo_run("--quiet", "--manifest-path", "benches/cpu/Cargo.toml", *arguments))
        return ms, np.fromfile(Path(folder, "y.f32"), np.float32).reshape(-1, *x.shape[1:])


def in_python(work: Callable[[], Array]) -> tuple[float, Array]:
    return min(timeit.repeat(work, number=1, repeat=RUNS)) * 1e3, work()


def recursive_filters() -> None:
    sos = signal.butter(3, [300, 6000], "bandpass", fs=30000, output="sos")
    random = np.random.default_rng(1)
    print("| Job | firnace, ms | Its error | SciPy in f32, ms | Its error | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|")
    for job, shape in [("sosfilt", [SAMPLES]), ("sosfiltfilt", [SAMPLES // 385, 385])]:
        x, scipys = random.uniform(-1, 1, shape).astype(np.float32), getattr(signal, job)
        exact = scipys(sos, x.astype(np.float64), axis=0)
        runs = [in_rust(job, x), in_python(partial(scipys, sos.astype(np.float32), x, axis=0))]
        errors = [np.linalg.norm(y - exact) / np.linalg.norm(exact) for _, y in runs]
        if not errors[0] <= 1e-6:
            sys.exit(f"{job} is wrong: its relative error is {errors[0]:.1e}")
        cells = [f"{ms:.1f} | {error:.0e} |" for (ms, _), error in zip(runs, errors, strict=True)]
        print(f"| {job}, {shape} |", *cells, f"{runs[1][0] / runs[0][0]:.1f} |", flush=True)


def noise_db(name: str, y: Array) -> float:
    """Give what is left of an output without its tone, which must have kept its size."""
    y = y[4800 : len(y) // 48 * 48 - 4800].astype(np.float64).reshape(-1, 48)
    turn = np.exp(2j * np.pi * TONE * np.arange(48) / 48000)
    tone = 2 * np.mean(y.mean(axis=0) / turn)
    rest = float(10 * np.log10(2 * np.mean((y - (tone * turn).real) ** 2)))
    if not (abs(abs(tone) - 1) < 1e-3 and rest < -100 and y.size > SAMPLES * 1.087):
        sys.exit(f"{name} is wrong: the tone's size is {abs(tone)}, and the rest is at {rest} dB")
    return rest


def resamplers() -> None:
    x = np.sin(2 * np.pi * TONE * np.arange(SAMPLES) / 44100).astype(np.float32)
    runs = {
        "firnace": in_rust("resample", x),
        "soxr HQ": in_python(lambda: soxr.resample(x, 44100, 48000, "HQ")),
        "rubato, FFT": in_rust("rubato-fft", x),
        "rubato, sinc of 256": in_rust("rubato-sinc", x),
    }
    print("| 44.1 to 48 kHz, one thread | ms | Noise beside a tone, dB |\n|---|--:|--:|")
    for name, (ms, y) in runs.items():
        print(f"| {name} | {ms:.0f} | {noise_db(name, y):.0f} |")


if __name__ == "__main__":
    recursive_filters()
    print()
    resamplers()
