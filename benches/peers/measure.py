"""Times and checks the rivals, and prints a JSON line before and after each.

run.py starts this as `measure.py FIRST CASE...`, and again with a later FIRST after a crash.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from statistics import median
from typing import Any

import cupy as cp
import images
import rivals
from cases import CASES, Case, checked_error, spot_values
from rivals import Array, Call

Prepare = Callable[[Case, Array, Array], Call]

# The transform sizes, and values per thread, that cufftdx.cu compiles.
CUFFTDX_SHAPES = [(2048, 16), (4096, 16), (8192, 16), (8192, 32), (16384, 32)]
# Past this, a direct sum is hundreds of times slower than an FFT.
MOST_DIRECT_TAPS = 2049
MOST_KERNEL_TAPS = 225
FEWEST_RUNS, MOST_RUNS, PATIENCE_SECONDS = 3, 31, 0.1


def rivals_of(case: Case) -> Iterator[tuple[str, Prepare]]:
    if case.name.startswith("host"):
        yield "CuPy oaconvolve", partial(rivals.cupy_from_host, pinned="pinned" in case.name)
    elif not case.axes:
        yield "CuPy polyval", rivals.cupy_polyval
        yield "PyTorch Horner", rivals.torch_horner
    elif case.is_kernel:
        yield from kernel_rivals(case)
    elif case.dtype == "uint8":
        yield "CuPy convolve1d", images.cupy_bytes
    elif len(case.axes) == 3:
        yield "CuPy convolve1d", rivals.cupy_convolve1d
    elif (case.up, case.down) != (1, 1):
        yield "CuPy upfirdn", rivals.cupy_upfirdn
    elif case.per_row:
        yield "CuPy fftconvolve", rivals.cupy_fftconvolve
        if case.taps <= MOST_DIRECT_TAPS:
            yield "PyTorch conv1d", rivals.torch_conv1d
    elif len(case.shape) == 2:
        if case.edge == "nearest":
            yield "NPP", rivals.npp
        elif case.axes == (1,):
            yield "PyTorch conv1d", rivals.torch_conv1d_rows
        yield "CuPy convolve1d", rivals.cupy_convolve1d
        if case.taps >= 255:
            yield "CuPy fftconvolve", rivals.cupy_fftconvolve
    else:
        yield from signal_rivals(case)


def kernel_rivals(case: Case) -> Iterator[tuple[str, Prepare]]:
    if case.taps ** len(case.axes) <= MOST_KERNEL_TAPS:
        if len(case.axes) == 2:
            yield "NPP", images.npp
        yield "CuPy convolve", images.cupy_convolve
        yield "PyTorch conv", images.torch_conv
    yield "CuPy fftconvolve", images.cupy_fftconvolve
    yield "PyTorch FFT", images.torch_fft


def signal_rivals(case: Case) -> Iterator[tuple[str, Prepare]]:
    if not case.name.startswith("direct"):
        for size, per_thread in CUFFTDX_SHAPES:
            if case.dtype != "float64" and case.taps <= size // 2 + 1:
                prepare = partial(rivals.cufftdx, size=size, per_thread=per_thread)
                yield f"cuFFTDx ({size} points, {per_thread} a thread)", prepare
        yield "PyTorch overlap-save", rivals.torch_overlap_save
        yield "CuPy oaconvolve", rivals.cupy_oaconvolve
    if case.dtype == "float32" and case.taps <= MOST_DIRECT_TAPS:
        yield "NPP", rivals.npp
        yield "CuPy convolve1d", rivals.cupy_convolve1d
        yield "PyTorch conv1d", rivals.torch_conv1d


def milliseconds(call: Call) -> float:
    if call.on_host:
        began = time.perf_counter()
        call.run()
        return (time.perf_counter() - began) * 1e3
    # As in `firnace bench`, the timed run is queued behind another, so no launch latency counts.
    start, end = cp.cuda.Event(), cp.cuda.Event()
    call.run()
    start.record()
    call.run()
    end.record()
    end.synchronize()
    return float(cp.cuda.get_elapsed_time(start, end))


def check(case: Case, call: Call) -> float:
    output = cp.asarray(call.run())
    if output.dtype != case.dtype or not cp.isfinite(output).all():
        raise ValueError(f"the {output.dtype} output is not all finite {case.dtype}")
    indices, wanted = spot_values(case, case.start if call.start is None else call.start)
    found = output[tuple(cp.asarray(index) for index in indices)]
    return checked_error(case, cp.asnumpy(found), wanted)


@lru_cache(maxsize=1)
def on_device(case: Case) -> tuple[Array, Array]:
    return cp.asarray(case.input()), cp.asarray(case.coefficients())


def measure(case: Case, prepare: Prepare) -> dict[str, float]:
    call = prepare(case, *on_device(case))
    error = check(case, call)
    times: list[float] = []
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and time.perf_counter() < deadline):
        times.append(milliseconds(call))
    return {"ms": median(times), "error": error}


def report(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def main() -> None:
    first, *names = sys.argv[1:]
    jobs = [(CASES[name], *rival) for name in names for rival in rivals_of(CASES[name])]
    # cuDNN's search for its best algorithm is slow, so an interrupted run should lose only that.
    jobs.sort(key=lambda job: job[2] is rivals.torch_conv1d)
    for case, rival, prepare in jobs[int(first) :]:
        record = {"case": case.name, "rival": rival}
        report(record)
        try:
            report(record | measure(case, prepare))
        except Exception as error:  # noqa: BLE001 (whatever one rival raises, the others run)
            report(record | {"failure": f"{type(error).__name__}: {error}"[:300]})
            # A kernel's fault spoils the whole process. Then this raises, and run.py starts anew.
            cp.cuda.Device().synchronize()


if __name__ == "__main__":
    main()
