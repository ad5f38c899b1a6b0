"""Time the resampler for listening beside soxr and rubato.

Each time is the best of seven runs, and every result is checked. Needs cargo and soxr.
"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soxr
from compare import SAMPLES, Array, cargo_run

RUNS = 7
TONE = 1000


def in_rust(job: str, x: Array) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(Path(folder, "x.f32"))
        arguments = ["--", "offline", job, folder]
        ms = float(cargo_run("--quiet", "--manifest-path", "benches/cpu/Cargo.toml", *arguments))
        return ms, np.fromfile(Path(folder, "y.f32"), np.float32)


def in_python(work: Callable[[], Array]) -> tuple[float, Array]:
    return min(timeit.repeat(work, number=1, repeat=RUNS)) * 1e3, work()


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
    resamplers()
