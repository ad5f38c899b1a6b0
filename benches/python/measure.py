"""Times the Python package on a GPU: beside cupyx.scipy, the Rust library and torch.fft.

    python benches/python/measure.py --firnace target/release/firnace [PART...]

Every result is checked before it is timed. It needs CuPy and PyTorch.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.ndimage
import scipy.signal
import torch

import firnace
from firnace import signal

Call = Callable[[], Any]
SAMPLES, SIDE = 1 << 26, 1 << 13
FEWEST_RUNS, MOST_RUNS, PATIENCE_SECONDS = 3, 31, 0.15
SOS = scipy.signal.butter(4, 0.1, output="sos").astype("float32")


def noise(*shape: int) -> Any:
    return torch.randn(shape, device="cuda")


def to_host(x: Any) -> Any:
    return x if isinstance(x, np.ndarray) else torch.as_tensor(x).numpy(force=True)


def check(found: Any, expected: Any) -> None:
    error = np.linalg.norm(to_host(found) - expected) / np.linalg.norm(expected)
    if not error < 1e-5:
        raise SystemExit(f"a result is wrong, by {error:.1e} of its size")


def milliseconds(call: Call) -> float:
    """As `firnace bench` does it: by events, with another run queued ahead."""
    times: list[float] = []
    began = time.perf_counter()
    while len(times) < FEWEST_RUNS or (
        len(times) < MOST_RUNS and time.perf_counter() - began < PATIENCE_SECONDS
    ):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        call()
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end))
    return median(times)


def copy_milliseconds_per_byte() -> float:
    """For each byte that a large copy reads or writes."""
    source, target = cupy.zeros((2, 1 << 28), "uint8")
    return milliseconds(partial(cupy.copyto, target, source)) / (2 << 28)


def beside_cupy(_: str) -> None:
    line, image = cupy.asarray(noise(SAMPLES)), cupy.asarray(noise(SIDE, SIDE))
    taps, sections = cupy.asarray(noise(1024)), cupy.asarray(SOS)
    # Each takes a namespace, the samples, and a way to put coefficients beside them.
    cases: dict[str, tuple[Any, Callable[[Any, Any, Any], Any]]] = {
        "`convolve`, 16 taps": (line, lambda m, x, put: m.signal.convolve(x, put(taps[:16]))),
        "`oaconvolve`, 1024 taps": (line, lambda m, x, put: m.signal.oaconvolve(x, put(taps))),
        "`resample_poly`, 147/160": (line, lambda m, x, _: m.signal.resample_poly(x, 147, 160)),
        "`sosfilt`, order 4": (
            line,
            lambda m, x, put: m.signal.sosfilt(SOS if m is firnace else put(sections), x),
        ),
        "`sosfilt`, sections on the GPU": (
            line,
            lambda m, x, put: m.signal.sosfilt(put(sections), x),
        ),
        "`convolve2d`, 7 x 7": (
            image,
            lambda m, x, put: m.signal.convolve2d(x, put(taps[:49].reshape(7, 7))),
        ),
        "`gaussian_filter`, sigma 2": (image, lambda m, x, _: m.ndimage.gaussian_filter(x, 2)),
    }
    print("| Call | firnace, ms | `cupyx.scipy`, ms | Ratio |\n|---|--:|--:|--:|")
    for name, (x, case) in cases.items():
        # The first outputs depend only on the first samples.
        head = (slice(1 << 16),) if x.ndim == 1 else (slice(256), slice(256))
        half = tuple(slice(part.stop // 2) for part in head)
        expected = case(scipy, x[head].get().astype(float), cupy.asnumpy)[half]
        times = []
        for module in (firnace, cupyx.scipy):
            call = partial(case, module, x, lambda array: array)
            check(call()[half].copy(), expected)
            times.append(milliseconds(call))
        print(f"| {name} | {times[0]:.3f} | {times[1]:.2f} | {times[1] / times[0]:.1f} |")


def speech() -> Any:
    """Stretches of 4099 samples at levels over 100 dB, of which a fifth are silent."""
    count = SAMPLES // 4099 + 1
    levels = 10 ** (-5 * torch.rand(count, device="cuda")) * (noise(count) > -0.84)
    return noise(SAMPLES) * levels.repeat_interleave(4099)[:SAMPLES]


def check_windows(found: Any, x: Any, taps: Any) -> None:
    """Judges the first outputs of a causal filter, each by its own window."""
    head = to_host(x[: 1 << 18]).astype(float)
    largest = scipy.ndimage.maximum_filter1d(
        abs(head), len(taps), mode="constant", origin=(len(taps) - 1) // 2
    )
    bound = max(len(taps), 1024) * np.finfo("float32").eps * abs(taps).sum() * largest
    exact = np.convolve(head, taps.astype(float))[: len(head)]
    if not (abs(to_host(found[: len(head)]) - exact) <= bound).all():
        raise SystemExit("an output is wrong by the standard of its own window")


def on_uneven_data(_: str) -> None:
    line, spiky, spoken = noise(SAMPLES), noise(SAMPLES), speech()
    spiky[50_000::100_000] = 1e10
    image = noise(SIDE, SIDE)
    stars = torch.rand_like(image) * (torch.rand_like(image) < 1 / 4000)
    copy = milliseconds(partial(torch.empty_like(line).copy_, line))
    print("| Call | Data | Copies | By FFT | Directly |\n|---|---|--:|--:|--:|")

    def report(name: str, data: str, call: Callable[..., Any], methods: int = 3) -> None:
        ways = ("auto", "fft", "direct")[:methods]
        times = [f"{milliseconds(partial(call, method=way)) / copy:.2f}" for way in ways]
        print(f"| {name} | {data} | {' | '.join(times + [''] * (3 - methods))} |", flush=True)

    lines = [("lfilter", 257, "noise", line), ("lfilter", 257, "spikes", spiky)]
    lines += [("convolve", count, "speech", spoken) for count in (1024, 16_384)]
    for name, count, data, x in lines:
        taps = to_host(noise(count))
        arguments = (taps, np.ones(1, "float32"), x) if name == "lfilter" else (x, taps)
        call = partial(getattr(signal, name), *arguments)
        check_windows(call(), x, taps)
        report(f"`{name}`, {count} taps", data, call, 3 if count < 2000 else 2)
    for sigma, data in ((25, "stars"), (50, "stars"), (50, "noise"), (2, "noise")):
        x = stars if data == "stars" else image
        call = partial(firnace.ndimage.gaussian_filter, x, sigma)
        exact = scipy.ndimage.gaussian_filter(to_host(x[:512, :512]).astype(float), sigma)
        found, exact = to_host(call()[:256, :256]), exact[:256, :256]
        check(found, exact)
        if data == "stars" and not (abs(found - exact) <= 2.5e-4 * exact).all():
            raise SystemExit("an output of one sign has lost its digits")
        report(f"`gaussian_filter`, sigma {sigma}", data, call)


def beside_rust(command: str) -> None:
    """Taps on the host are for one line. Those on the GPU are for four, as in Rust's case."""
    cases = {
        (count, rows): f"f32-{count}" if rows == 1 else f"new-taps-{rows}-{SAMPLES // rows}-{count}"
        for rows in (1, 4)
        for count in (16, 1024, 131_072)
    }
    bench = [command, "bench", "--json", *cases.values()]
    lines = subprocess.run(bench, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    rust = {record["case"]: record["ms"] for record in map(json.loads, lines)}
    print("| Taps | On the | Rust, ms | CuPy | PyTorch |\n|--:|---|--:|--:|--:|")
    for (count, rows), case in cases.items():
        x, taps, ratios = noise(rows, SAMPLES // rows), noise(rows, count), []
        expected = scipy.signal.fftconvolve(to_host(x[:, -2 * count :]), to_host(taps), "same", 1)
        for convert in (cupy.asarray, torch.as_tensor):
            given = to_host(taps) if rows == 1 else convert(taps)
            call = partial(signal.fftconvolve, convert(x), given, "same", 1)
            check(call()[:, -count:], expected[:, -count:])
            ratios.append(f"{milliseconds(call) / rust[case] - 1:+.1%}")
        where = "host" if rows == 1 else "card"
        print(f"| {count} | {where} | {rust[case]:.3f} | {' | '.join(ratios)} |")


def host_time(_: str) -> None:
    """Trains of calls on 1024 samples, short enough that the GPU's queue never fills."""
    x, taps = noise(32, 32), noise(16)
    cases: dict[str, Callable[[Any, Any, Any], Any]] = {
        "`convolve`": lambda m, x, h: partial(m.signal.convolve, x.reshape(-1), h),
        "`convolve`, taps on the host": lambda m, x, h: partial(
            m.signal.convolve, x.reshape(-1), to_host(h)
        ),
        "`resample_poly`": lambda m, x, _: partial(m.signal.resample_poly, x.reshape(-1), 3, 2),
        "`sosfilt`": lambda m, x, _: partial(m.signal.sosfilt, SOS, x.reshape(-1)),
        "`gaussian_filter`": lambda m, x, _: partial(m.ndimage.gaussian_filter, x, 1),
    }
    print("| Call | NumPy, us | CuPy | PyTorch |\n|---|--:|--:|--:|")
    for name, case in cases.items():
        expected, times = case(scipy, to_host(x), to_host(taps))(), []
        for convert in (to_host, cupy.asarray, torch.as_tensor):
            call, trains = case(firnace, convert(x), convert(taps)), []
            check(call(), expected)
            for _train in range(MOST_RUNS):
                torch.cuda.synchronize()
                began = time.perf_counter()
                for _call in range(100):
                    call()
                trains.append((time.perf_counter() - began) * 1e4)
            times.append(f"{median(trains):.1f}")
        print(f"| {name} | {' | '.join(times)} |")


def beside_torch(_: str) -> None:
    length = 8192
    x, h = noise(8, 1024, length).requires_grad_(), noise(1024, length).requires_grad_()
    upstream = noise(*x.shape)

    def by_torch() -> Any:
        spectrum = torch.fft.rfft(x, 2 * length) * torch.fft.rfft(h, 2 * length)
        return torch.fft.irfft(spectrum, 2 * length)[..., :length]

    def both_passes(forward: Call) -> tuple[Any, ...]:
        y = forward()
        return y, *torch.autograd.grad(y, (x, h), upstream)

    ways: dict[str, Call] = {
        "`torch.fft`": by_torch,
        'firnace, "causal"': lambda: signal.fftconvolve(x, h[None], "causal", axes=-1),
        'firnace, "full" and a slice': lambda: signal.fftconvolve(x, h[None], axes=-1)[
            ..., :length
        ],
    }
    expected = both_passes(by_torch)
    print("| By | Forward, ms | Forward and backward, ms |\n|---|--:|--:|")
    for name, forward in ways.items():
        for found, wanted in zip(both_passes(forward), expected, strict=True):
            check(found[..., ::61, :], to_host(wanted[..., ::61, :]))
        times = [milliseconds(call) for call in (forward, partial(both_passes, forward))]
        print(f"| {name} | {times[0]:.2f} | {times[1]:.2f} |")


def main() -> None:
    parts = {"cupy": beside_cupy, "uneven": on_uneven_data, "rust": beside_rust}
    parts |= {"host": host_time, "torch": beside_torch}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"among {list(parts)}")
    parser.add_argument("--firnace", default="firnace", help="the command, from the same source")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, CuPy {cupy.__version__}, PyTorch {torch.__version__}")
    for name in options.parts:
        print()
        parts[name](options.firnace)


if __name__ == "__main__":
    main()
