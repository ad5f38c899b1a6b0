"""Times the radio cases of `firnace bench` beside CuPy and cuFFT, with every result checked."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import cupy as cp
import numpy as np
from cases import CHECKED_OUTPUTS, SAMPLES, Samples, noise
from measure import MOST_RUNS, milliseconds
from rivals import Array, Call, poisoned
from run import run_firnace

SHIFT = -0.123456789
BRANCH_TAPS = 16

# A rival's call, and the exact value of the output at a flat index.
Rival = tuple[Callable[[], Array], Callable[[int], complex]]

# The padding puts sample 0 one place before a multiple of the bands.
SUM_BRANCHES = """
const int first = i / BANDS * DOWN, branch = (i - first - 1) & (BANDS - 1);
complex<float> sum = 0;
#pragma unroll
for (int tap = 0; tap < TAPS; tap += BANDS)
    sum += taps[branch + tap] * samples[first + branch + tap];
sums = sum;
"""

CONVERT_AND_SHIFT = """
float sine, cosine;
sincospif((int)(i * step >> 32) / 2147483648.0f, &sine, &cosine);
const complex<float> sample((pair & 255) - 127.5f, (pair >> 8) - 127.5f);
shifted = sample * complex<float>(cosine / 128, sine / 128);
"""


def shifted_sum(samples: Samples, taps: Samples, newest: int, turns: float) -> complex:
    """One output of the full convolution, in double precision. `samples` end with the newest."""
    window = samples[::-1][: len(taps)]
    phases = turns * (newest - np.arange(len(window))) % 1
    return complex(np.sum(taps[: len(window)] * (window * np.exp(2j * np.pi * phases))))


def channelizer(bands: int, down: int) -> Rival:
    """A kernel compiled for these sizes sums the branches, and cuFFT transforms them in place."""
    from cupyx.scipy.fft import fft

    frames, count = SAMPLES // 2 // bands, BRANCH_TAPS * bands
    samples, taps = noise(frames * down, "complex64", seed=1), noise(count, "float32", seed=2)
    source, weights = cp.pad(cp.asarray(samples), (count - 1, 0)), cp.asarray(taps[::-1])
    code = SUM_BRANCHES
    for name, value in (("BANDS", bands), ("DOWN", down), ("TAPS", count)):
        code = code.replace(name, str(value))
    kernel = cp.ElementwiseKernel("raw complex64 samples, raw float32 taps", "complex64 sums", code)
    sums = poisoned((frames, bands), "complex64")

    def exact(index: int) -> complex:
        frame, band = divmod(index, bands)
        return shifted_sum(samples[: frame * down + 1], taps, frame * down, -band / bands)

    return lambda: fft(kernel(source, weights, sums), overwrite_x=True), exact


def tuner(down: int) -> Rival:
    """One kernel converts and shifts, and `upfirdn` decimates."""
    from cupyx.scipy.signal import upfirdn

    pairs, taps = noise(4 * SAMPLES, "uint8", seed=1), noise(20 * down + 1, "float32", seed=2)
    source, weights = cp.asarray(pairs.view(np.uint16)), cp.asarray(taps)
    kernel = cp.ElementwiseKernel(
        "uint16 pair, uint64 step", "complex64 shifted", CONVERT_AND_SHIFT
    )
    step, shifted = np.uint64(round(SHIFT * 2**64) % 2**64), poisoned(source.shape, "complex64")

    def exact(index: int) -> complex:
        stored = pairs[2 * max(0, index * down - len(taps)) : 2 * index * down + 2]
        return shifted_sum(((stored - 127.5) / 128).view(complex), taps, index * down, SHIFT)

    return lambda: upfirdn(weights, kernel(source, step, shifted), 1, down)[
        : len(source) // down
    ], exact


RIVALS: dict[str, Callable[[], Rival]] = {
    "tune-cu8-10": partial(tuner, 10),
    **{
        f"bands-{bands}-{down}": partial(channelizer, bands, down)
        for bands, down in ((64, 64), (1024, 1024), (1024, 512), (16384, 16384))
    },
}


def checked_time(name: str) -> float:
    run, exact = RIVALS[name]()
    output = run().ravel()
    spots = np.linspace(0, len(output) - 1, CHECKED_OUTPUTS).astype(int)
    wanted = np.array([exact(int(index)) for index in spots])
    error = np.linalg.norm(cp.asnumpy(output[spots]) - wanted) / np.linalg.norm(wanted)
    if not (error <= 1e-5 and cp.isfinite(output).all()):
        sys.exit(f"CuPy is wrong on {name}: its relative error is {error:.1e}")
    return median(milliseconds(Call(run)) for _ in range(MOST_RUNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--firnace", default="target/release/firnace", help="the command")
    records = run_firnace(parser.parse_args().firnace, list(RIVALS))
    print("| Case | firnace | CuPy |\n|---|--:|--:|")
    for record in records:
        name, copy = record["case"], record["copy_ms"]
        print(
            f"| {name} | {record['ms'] / copy:.3g} | {checked_time(name) / copy:.3g} |", flush=True
        )
    if len(records) < len(RIVALS):
        sys.exit("firnace failed a case")


if __name__ == "__main__":
    main()
