"""Time the resamplers beside soxr and rubato, from 44.1 to 48 kHz on one thread.

Each time is the best of five runs, and every result is checked. Needs cargo and soxr.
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

RUNS = 5
# High tones are the hardest to interpolate.
TONE = 19_000


def in_rust(job: str, x: Array) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(Path(folder, "x.f32"))
        arguments = ["--", "offline", job, str(x.shape[1]), folder]
        ms = float(cargo_run("--quiet", "--manifest-path", "benches/cpu/Cargo.toml", *arguments))
        return ms, np.fromfile(Path(folder, "y.f32"), np.float32).reshape(-1, x.shape[1])


def by_soxr(x: Array) -> tuple[float, Array]:
    work = partial(soxr.resample, x, 44100, 48000, "HQ")
    return min(timeit.repeat(work, number=1, repeat=RUNS)) * 1e3, work()


def noise_db(name: str, y: Array) -> float:
    """Give what is left of an output without its tone, which must have kept its size."""
    is_whole = y.size > SAMPLES * 1.088
    periods = y[4800 : len(y) // 48 * 48 - 4800].T.astype(np.float64).reshape(-1, 48)
    turn = np.exp(2j * np.pi * TONE * np.arange(48) / 48000)
    # Period by period, so that a slow drift of the phase counts as no noise.
    tones = 2 * np.mean(periods / turn, axis=1, keepdims=True)
    rest = float(10 * np.log10(2 * np.mean((periods - (tones * turn).real) ** 2)))
    if not (abs(abs(tones) - 1).max() < 1e-2 and rest < -100 and is_whole):
        sys.exit(f"{name} is wrong: the tone's size is {abs(tones).min()}, the rest {rest} dB")
    return rest


def resamplers() -> None:
    tone = np.sin(2 * np.pi * (TONE * np.arange(SAMPLES) % 44100) / 44100).astype(np.float32)
    mono, stereo = tone[:, None], np.repeat(tone[: SAMPLES // 2, None], 2, axis=1)
    runs: dict[str, Callable[[Array], tuple[float, Array]]] = {
        "firnace, `resampler`": partial(in_rust, "fixed"),
        "soxr HQ": by_soxr,
        "rubato, FFT": partial(in_rust, "rubato-fft"),
        "firnace, `variable_resampler`": partial(in_rust, "variable"),
        "rubato, sinc of 256, cubic": partial(in_rust, "rubato-cubic"),
        "rubato, sinc of 192, linear": partial(in_rust, "rubato-linear"),
    }
    print("| Resampler | Mono, ms | Stereo, ms | Noise beside the tone, dB |\n|---|--:|--:|--:|")
    for name, run in runs.items():
        one, two = run(mono), run(stereo)
        noise = max(noise_db(name, y) for _, y in (one, two))
        print(f"| {name} | {one[0]:.0f} | {two[0]:.0f} | {noise:.0f} |")


if __name__ == "__main__":
    resamplers()
