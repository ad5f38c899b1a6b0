"""Times the rank filters: on a GPU beside CuPy and NPP, or on the CPU beside SciPy and OpenCV.

    python benches/python/ranks.py gpu|sizes|cpu [--alone]

Every result is checked against SciPy's before it is timed. NPP needs benches/peers/build.
"""

import argparse
import ctypes
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage

from firnace import ndimage

Call = Callable[[], Any]
IMAGE, SMALL_IMAGE, LINE = (8192, 8192), (2048, 2048), (1 << 26,)
NPP = Path(__file__).resolve().parents[1] / "peers/npp.so"


class Case(NamedTuple):
    function: str
    dtype: str
    size: tuple[int, ...]
    shape: tuple[int, ...]
    is_disk: bool = False

    def __str__(self) -> str:
        window = f"a disk of {self.size[0]}" if self.is_disk else " x ".join(map(str, self.size))
        return f"{self.function}, {self.dtype}, {window}, on {' x '.join(map(str, self.shape))}"

    def footprint(self) -> Any:
        distances = sum((places - self.size[0] // 2) ** 2 for places in np.indices(self.size))
        return distances <= (self.size[0] // 2) ** 2 if self.is_disk else np.ones(self.size, bool)

    def call(self, module: Any, x: Any, put: Callable[[Any], Any] = np.asarray) -> Call:
        window = {"footprint": put(self.footprint())} if self.is_disk else {"size": self.size}
        return partial(getattr(module, f"{self.function}_filter"), x, **window)

    def check(self, rival: str, found: Any, x: Any, fetch: Callable[[Any], Any]) -> None:
        """At the last corner of the array, without its edges, whose rules differ."""
        kept = round(2000 ** (1 / len(self.size)))
        part = tuple(slice(-kept - 2 * side, None) for side in self.size)
        inner = tuple(slice(side // 2, -(side // 2) or None) for side in self.size)
        expected = self.call(scipy.ndimage, fetch(x[part]))()
        if not np.array_equal(fetch(found[part])[inner], expected[inner]):
            raise SystemExit(f"{rival} is wrong on: {self}")


ON_GPU = [
    *(Case("median", "float32", (side, side), IMAGE) for side in (3, 5, 7, 15)),
    Case("median", "uint8", (3, 3), IMAGE),
    Case("median", "uint16", (31, 31), SMALL_IMAGE),
    Case("median", "float32", (3, 3, 3), (406, 406, 406)),
    Case("median", "float32", (101,), LINE),
    *(Case("maximum", "float32", (side, side), IMAGE) for side in (3, 101)),
    Case("minimum", "uint16", (21, 21), IMAGE, is_disk=True),
]
# Between and around those.
SIZES = [
    *(Case("median", "float32", (side, side), IMAGE) for side in (2, 4, 6, 8, 9, 11, 13, 17, 21)),
    *(Case("median", "float32", (side, side), SMALL_IMAGE) for side in (51, 101)),
    *(Case("median", "float32", (length,), LINE) for length in (3, 5, 11, 13, 31, 1001)),
    *(Case("median", "float64", (side, side), (8192, 4096)) for side in (3, 5, 7)),
    Case("median", "uint8", (3, 3, 1), (4096, 5461, 3)),
    Case("median", "uint16", (5, 5), (8000, 8391)),
    Case("median", "float32", (1, 3, 3), (85_000, 28, 28)),
    Case("median", "float32", (101, 1), (174_000, 385)),
    Case("median", "float32", (5, 5, 5), (406, 406, 406)),
    *(Case("maximum", "float32", (side, side), IMAGE) for side in (5, 9, 15, 31, 255, 1001)),
    *(Case("maximum", "float32", (length,), LINE) for length in (101, 100_001)),
    Case("maximum", "float32", (3, 3, 3), (406, 406, 406)),
    *(Case("minimum", "uint8", (side, side), IMAGE, is_disk=True) for side in (3, 9, 51)),
]
CPU = [
    *(
        Case("median", dtype, (side, side), SMALL_IMAGE)
        for side in (3, 5)
        for dtype in ("float32", "uint8")
    ),
    *(Case("median", "float32", (side, side), (1024, 1024)) for side in (7, 15)),
    Case("median", "uint8", (15, 15), (1024, 1024)),
    Case("median", "uint16", (31, 31), (512, 512)),
    Case("median", "float64", (1, 101), (64, 16_384)),
    Case("median", "float32", (101,), (1 << 22,)),
    *(Case("maximum", "float32", (side, side), SMALL_IMAGE) for side in (3, 101)),
    Case("minimum", "uint16", (21, 21), (1024, 1024), is_disk=True),
]


def noise(library: Any, case: Case) -> Any:
    values = library.random.default_rng(1).standard_normal(case.shape, "float32")
    if "int" in case.dtype:
        values = (values / 12 + 0.5).clip(0, 1) * np.iinfo(case.dtype).max
    return values.astype(case.dtype)


def by_npp(case: Case, x: Any) -> Call | None:
    import cupy

    side, kind = case.size[0], ["median", "maximum", "minimum"].index(case.function)
    if case.size != (side, side) or not NPP.exists():
        return None
    # NPP has no edge rule, and reads a little past the samples. They are padded off the clock.
    padded = cupy.pad(x, ((side // 2, side), (side // 2, (side - 1) // 2)))
    mask, output = cupy.asarray(case.footprint(), "uint8"), cupy.empty_like(x)
    scratch, native = cupy.empty(2**31 - 1, "uint8"), ctypes.CDLL(str(NPP)).rank

    def call() -> Any:
        addresses = [ctypes.c_void_p(array.data.ptr) for array in (padded, mask, output, scratch)]
        return (
            None if native(*addresses, scratch.size, *x.shape, side, x.itemsize, kind) else output
        )

    return None if call() is None else call


def on_card(cases: list[Case], is_alone: bool) -> Iterator[list[str]]:
    import cupy
    import cupyx.scipy.ndimage
    from measure import copy_milliseconds_per_byte, milliseconds

    per_byte = copy_milliseconds_per_byte()
    yield ["Case", "firnace, copies", "CuPy", "NPP"]
    for case in cases:
        x, row = noise(cupy, case), [str(case)]
        calls: dict[str, Call | None] = {"firnace": case.call(ndimage, x)}
        if not is_alone:
            calls |= {
                "CuPy": case.call(cupyx.scipy.ndimage, x, cupy.asarray),
                "NPP": by_npp(case, x),
            }
        for name, call in calls.items():
            if call:
                case.check(name, call(), x, cupy.asnumpy)
            row.append(f"{milliseconds(call) / (per_byte * 2 * x.nbytes):.2f}" if call else "")
        yield row


def by_opencv(case: Case, x: Any) -> Call | None:
    import cv2

    if case.function != "median":
        return partial(
            cv2.dilate if case.function == "maximum" else cv2.erode,
            x,
            case.footprint().astype("uint8"),
        )
    side = case.size[0]
    has_it = case.size == (side, side) and (side <= 5 or case.dtype == "uint8")
    return partial(cv2.medianBlur, x, side) if has_it else None


def on_cpu(is_alone: bool) -> Iterator[list[str]]:
    yield ["Case", "firnace, ms", "SciPy", "OpenCV"]
    for case in CPU:
        x, row = noise(np, case), [str(case)]
        calls: dict[str, Call | None] = {"firnace": case.call(ndimage, x)}
        if not is_alone:
            calls |= {"SciPy": case.call(scipy.ndimage, x), "OpenCV": by_opencv(case, x)}
        for name, call in calls.items():
            if call:
                case.check(name, call(), x, np.asarray)
            runs = 1 if name == "SciPy" else 9
            row.append(
                f"{median(timeit.repeat(call, number=1, repeat=runs)) * 1e3:.1f}" if call else ""
            )
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["gpu", "sizes", "cpu"])
    parser.add_argument("--alone", action="store_true", help="leave the rivals out")
    options = parser.parse_args()
    cases = {"gpu": ON_GPU, "sizes": SIZES}.get(options.part)
    rows = on_card(cases, options.alone) if cases else on_cpu(options.alone)
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---|--:|--:|--:|")


if __name__ == "__main__":
    main()
