"""Times spectra: on a GPU beside CuPy and torch.stft, or on the CPU beside SciPy.

    python benches/python/spectra.py gpu|sizes|cpu [--alone]

Every result is checked against SciPy's before it is timed.
"""

import argparse
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import scipy.signal

from firnace import signal

Call = Callable[[], Any]
LINE, SHORT_LINE = (1 << 26,), (1 << 22,)
# A long line's reference is computed for this many samples.
CHECKED = 1 << 16


class Case(NamedTuple):
    function: str
    length: int
    hop: int
    shape: tuple[int, ...]
    axis: int = -1
    dtype: str = "float32"

    def __str__(self) -> str:
        frames = f", {self.length} every {self.hop}" if self.length else ""
        shape = " x ".join(map(str, self.shape))
        along = " along axis 0" if self.axis == 0 else ""
        return f"`{self.function}`{frames}, on {shape} {self.dtype}{along}"

    def call(self, module: Any, x: Any) -> Call:
        function = partial(getattr(module, self.function), x, axis=self.axis)
        if self.function == "hilbert":
            return function
        frames = {"nperseg": self.length, "noverlap": self.length - self.hop} if self.length else {}
        return lambda: function(**frames, return_onesided=x.dtype.kind != "c")[-1]

    def signal(self, library: Any) -> Any:
        """Noise. A long line repeats it, so that a few periods tell all of its result."""
        shape = (self.period(),) if self.period() else self.shape
        parts = library.random.default_rng(1).standard_normal((2, *shape), "float32")
        x = parts[0] + 1j * parts[1] if "complex" in self.dtype else parts[0]
        x = (1000 * x if "int" in self.dtype else x).astype(self.dtype)
        return library.resize(x, self.shape) if self.period() else x

    def period(self) -> int:
        is_long = len(self.shape) == 1 and self.shape[0] > 4 * CHECKED
        if not is_long or not (self.length or self.shape[0] % CHECKED == 0):
            return 0
        return (CHECKED // self.hop + 1) * self.hop if self.length else CHECKED

    def check(self, rival: str, found: Any, x: Any, fetch: Callable[[Any], Any]) -> None:
        if len(self.shape) > 1:
            other = 1 - self.axis % 2
            x, found = (
                x.take(self.shape[other] - 1, other),
                found.take(self.shape[other] - 1, other),
            )
        x, line, period = fetch(x), self._replace(axis=-1), self.period()
        x = x.astype(np.result_type(x, float))
        if not period or self.function == "periodogram":
            expected = line.call(scipy.signal, x)()
        elif self.function == "hilbert":
            expected, found = line.call(scipy.signal, x[:period])(), found[-period:]
        elif self.function == "welch":
            expected = self.mean_of_periods(x)
        else:
            # The last frames, from samples that start at a frame.
            start = (x.size - CHECKED - 2 * self.length) // self.hop * self.hop
            expected, found = line.call(scipy.signal, x[start:])()[:, -2:], found[:, -2:]
        error = np.linalg.norm(fetch(found) - expected) / np.linalg.norm(expected)
        if not error < 1e-5:
            raise SystemExit(f"{rival} is wrong by {error:.1e} on: {self}")

    def mean_of_periods(self, x: Any) -> Any:
        frames, each = (x.size - self.length) // self.hop + 1, self.period() // self.hop
        total = 0.0
        for count, times in ((each, frames // each), (frames % each, 1)):
            if count:
                head = x[: (count - 1) * self.hop + self.length]
                total += self.call(scipy.signal, head)() * count * times
        return total / frames


ON_GPU = [
    Case("welch", 256, 128, LINE),
    Case("welch", 1024, 512, (174_308, 385), 0),
    Case("stft", 1024, 256, LINE),
    Case("stft", 400, 160, LINE),
    Case("hilbert", 0, 0, (1 << 14, 4096)),
    Case("hilbert", 0, 0, LINE),
]
# Between and around those.
SIZES = [
    *(Case("welch", n, n // 2, LINE) for n in (64, 250, 257, 1000, 1024, 4096, 16_384, 65_536)),
    Case("welch", 256, 128, LINE, dtype="int16"),
    Case("welch", 256, 128, (1 << 25,), dtype="float64"),
    Case("welch", 1024, 512, (1 << 25,), dtype="complex64"),
    Case("welch", 2048, 1024, (1 << 20, 64), 0),
    *(Case("stft", n, n // 4, LINE) for n in (256, 512, 882, 1022, 2048, 8192)),
    Case("stft", 512, 128, (4096, 16_000)),
    Case("spectrogram", 256, 224, LINE),
    Case("periodogram", 0, 0, (1 << 13, 8192)),
    *(Case("hilbert", 0, 0, (LINE[0] // n, n)) for n in (1000, 4099, 16_384, 150_000)),
]
CPU = [
    Case("welch", 256, 128, SHORT_LINE),
    Case("welch", 1024, 512, SHORT_LINE, dtype="float64"),
    Case("welch", 1024, 512, (65_536, 64), 0),
    Case("spectrogram", 256, 224, SHORT_LINE),
    Case("spectrogram", 1024, 256, (64, 65_536), dtype="float64"),
    Case("stft", 400, 160, SHORT_LINE),
    Case("hilbert", 0, 0, (1024, 4096)),
    Case("hilbert", 0, 0, (64, 65_537), dtype="float64"),
]


def by_torch(case: Case, x: Any) -> Call | None:
    import torch

    if case.function != "stft":
        return None
    window = torch.hann_window(case.length, device="cuda") * (2 / case.length)
    # SciPy pads the signal to a whole number of frames. That is done off the clock.
    padded = torch.nn.functional.pad(torch.as_tensor(x), (0, -case.shape[-1] % case.hop))
    options = {"window": window, "pad_mode": "constant", "return_complex": True}
    return partial(torch.stft, padded, case.length, case.hop, **options)


def on_card(cases: list[Case], is_alone: bool) -> Iterator[list[str]]:
    import cupy
    import cupyx.scipy.signal
    from measure import copy_milliseconds_per_byte, milliseconds

    per_byte = copy_milliseconds_per_byte()
    yield ["Case", "firnace, copies", "CuPy", "`torch.stft`"]
    for case in cases:
        x, row = case.signal(cupy), [str(case)]
        calls: dict[str, Call | None] = {"firnace": case.call(signal, x)}
        if not is_alone:
            calls |= {"CuPy": case.call(cupyx.scipy.signal, x), "torch": by_torch(case, x)}
        copy = per_byte * (x.nbytes + case.call(signal, x)().nbytes)
        for name, call in calls.items():
            if call:
                case.check(name, cupy.asarray(call()), x, cupy.asnumpy)
            row.append(f"{milliseconds(call) / copy:.2f}" if call else "")
        yield row


def on_cpu() -> Iterator[list[str]]:
    yield ["Case", "firnace, ms", "SciPy", "Ratio"]
    for case in CPU:
        x = case.signal(np)
        case.check("firnace", case.call(signal, x)(), x, np.asarray)
        ours, theirs = (
            1e3 * median(timeit.repeat(case.call(module, x), number=1, repeat=runs))
            for module, runs in ((signal, 9), (scipy.signal, 3))
        )
        yield [str(case), f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["gpu", "sizes", "cpu"])
    parser.add_argument("--alone", action="store_true", help="leave the GPU's rivals out")
    options = parser.parse_args()
    cases = {"gpu": ON_GPU, "sizes": SIZES}.get(options.part)
    for number, row in enumerate(on_card(cases, options.alone) if cases else on_cpu()):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---|--:|--:|--:|")


if __name__ == "__main__":
    main()
