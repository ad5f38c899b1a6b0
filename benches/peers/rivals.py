"""How each rival does a case.

Rivals get every advantage: padding, spectra and plans are made before the clock starts.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cupy as cp
import cupyx
import numpy as np
from cases import Case

# An array of CuPy, PyTorch or NumPy.
Array = Any


@dataclass(frozen=True)
class Call:
    """A prepared rival. `run` does the timed work and returns the output."""

    run: Callable[[], Array]
    # Set if the output does not begin where mode Same does.
    start: int | None = None
    on_host: bool = False


def poisoned(shape: int | tuple[int, ...], dtype: str) -> Array:
    return cp.full(shape, np.nan, dtype)


def padded(case: Case, samples: Array, shape: tuple[int, ...]) -> Array:
    """Extends `samples` by the edge rule to `shape`, so that output i's window begins at i."""
    widths = []
    for axis, (old, new) in enumerate(zip(case.shape, shape, strict=True)):
        before = case.taps - 1 - case.start if axis in case.axes else 0
        widths.append((before, new - old - before))
    return cp.pad(samples, widths, mode="edge" if case.edge == "nearest" else "constant")


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@cache
def library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(__file__).resolve().with_name(f"{name}.so")))


def call_native(name: str, arrays: list[Array], *numbers: int) -> None:
    pointers = [ctypes.c_void_p(array.data.ptr) for array in arrays]
    if status := library(name).convolve(*pointers, *numbers):
        raise RuntimeError(f"{name} returned status {status}")


def cufftdx(case: Case, samples: Array, taps: Array, size: int, per_thread: int) -> Call:
    kept = (size - case.taps + 1) // 32 * 32
    is_complex = samples.dtype.kind == "c"
    per_block = kept if is_complex else 2 * kept
    length = round_up(samples.size, per_block)
    source = padded(case, samples, (length + size,))
    output = poisoned(length, case.dtype)
    # Rotating the taps moves the outputs that do not wrap around to the segment's front.
    response = np.pad(cp.asnumpy(taps).astype(np.complex128), (0, size - case.taps))
    spectrum = np.fft.fft(np.roll(response, 1 - case.taps)) / size
    arrays = [source, cp.asarray(spectrum.astype(np.complex64)), output]

    def run() -> Array:
        call_native("cufftdx", arrays, size, per_thread, kept, length // per_block, is_complex)
        return output

    return Call(run)


def npp(case: Case, samples: Array, taps: Array) -> Call:
    margin = round_up(case.taps, 64)
    shape = tuple(n + margin * (axis in case.axes) for axis, n in enumerate(case.shape))
    # NPP reads a little past both ends of what it needs.
    guard = 1 << 16
    source = cp.pad(padded(case, samples, shape).ravel(), guard)[guard:]
    output = poisoned(case.shape, case.dtype)

    passes = []
    if len(case.shape) == 1:
        # NPP knows only images. As rows whose windows run on into the next, a signal is one.
        width = 8192
        passes.append((source, output, width, width, samples.size // width, width, 1))
    else:
        (rows, columns), pitch = case.shape, shape[1]
        if 0 in case.axes:
            is_last = 1 not in case.axes
            middle = output if is_last else poisoned(rows * pitch + 2 * guard, case.dtype)[guard:]
            passes.append((source, middle, pitch, pitch, rows, pitch, 0))
            source = middle
        if 1 in case.axes:
            passes.append((source, output, pitch, columns, rows, columns, 1))

    def run() -> Array:
        for before, after, *layout, axis in passes:
            call_native("npp", [before, taps, after], *layout, case.taps, axis)
        return output

    return Call(run)


def cupy_convolve1d(case: Case, samples: Array, taps: Array) -> Call:
    from cupyx.scipy.ndimage import convolve1d

    outputs = [poisoned(case.shape, case.dtype) for _ in case.axes]
    origin = case.start - case.taps // 2

    def run() -> Array:
        source = samples
        for axis, output in zip(case.axes, outputs, strict=True):
            convolve1d(source, taps, axis=axis, output=output, mode=case.edge, origin=origin)
            source = output
        return source

    return Call(run)


def cupy_oaconvolve(_case: Case, samples: Array, taps: Array) -> Call:
    from cupyx.scipy.signal import oaconvolve

    return Call(lambda: oaconvolve(samples, taps, mode="same"))


def cupy_fftconvolve(case: Case, samples: Array, taps: Array) -> Call:
    from cupyx.scipy.signal import fftconvolve

    if len(case.axes) == 2:
        source = padded(case, samples, tuple(n + case.taps - 1 for n in case.shape))
        down, along = (cp.expand_dims(taps, 1 - axis) for axis in case.axes)
        return Call(
            lambda: fftconvolve(fftconvolve(source, down, "valid", axes=0), along, "valid", axes=1)
        )
    (axis,) = case.axes
    if case.per_row:
        return Call(lambda: fftconvolve(samples, taps, mode="same", axes=axis))
    shape = tuple(n + (case.taps - 1) * (i == axis) for i, n in enumerate(case.shape))
    source, kernel = padded(case, samples, shape), cp.expand_dims(taps, 1 - axis)
    return Call(lambda: fftconvolve(source, kernel, mode="valid", axes=axis))


def cupy_upfirdn(case: Case, samples: Array, taps: Array) -> Call:
    from cupyx.scipy.signal import upfirdn

    if samples.ndim == 2 and case.up > 1:
        # CuPy 14.2 fails the check when it up-samples an array of two axes.
        def run() -> Array:
            lines = [upfirdn(taps, line.copy(), case.up, case.down) for line in samples.T]
            return cp.stack(lines, axis=1)

        return Call(run, start=0)
    return Call(lambda: upfirdn(taps, samples, case.up, case.down, axis=0), start=0)


def cupy_polyval(_case: Case, samples: Array, coefficients: Array) -> Call:
    return Call(lambda: cp.polyval(coefficients, samples))


def cupy_from_host(case: Case, _samples: Array, taps: Array, pinned: bool) -> Call:
    from cupyx.scipy.signal import oaconvolve

    allocate = cupyx.empty_pinned if pinned else np.empty
    source, output = allocate(case.shape, case.dtype), allocate(case.shape, case.dtype)
    source[...], output[...] = case.input(), np.nan
    on_device = cp.empty(case.shape, case.dtype)

    def run() -> Array:
        on_device.set(source)
        oaconvolve(on_device, taps, mode="same").get(out=output)
        return output

    return Call(run, on_host=True)


def tensor(array: Array) -> Array:
    """The same memory, as PyTorch sees it."""
    import torch

    return torch.as_tensor(array, device="cuda")


def torch_conv1d(case: Case, samples: Array, taps: Array) -> Call:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    *rows, length = case.shape
    channels = rows[0] if rows else 1
    source = tensor(padded(case, samples, (*rows, length + case.taps - 1)))
    source = source.reshape(1, channels, -1)
    weight = tensor(taps).flip(-1).reshape(channels, 1, case.taps)
    return Call(lambda: torch.conv1d(source, weight, groups=channels).reshape(case.shape))


def torch_conv1d_rows(case: Case, samples: Array, taps: Array) -> Call:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    source, weight = tensor(samples).unsqueeze(1), tensor(taps).flip(0).reshape(1, 1, -1)
    return Call(lambda: torch.conv1d(source, weight, padding=case.start).reshape(case.shape))


def torch_overlap_save(case: Case, samples: Array, taps: Array) -> Call:
    import torch

    size = max(4096, 1 << (4 * case.taps - 1).bit_length())
    kept = size - case.taps + 1
    source = padded(case, samples, (round_up(samples.size, kept) + case.taps - 1,))
    segments = tensor(source).unfold(0, size, kept)
    is_complex = samples.dtype.kind == "c"
    forward = torch.fft.fft if is_complex else torch.fft.rfft
    inverse = torch.fft.ifft if is_complex else torch.fft.irfft
    # With the scale in the spectrum, the inverse needs no pass of its own for it.
    spectrum = forward(tensor(taps), size) / size

    def run() -> Array:
        return inverse(forward(segments).mul_(spectrum), norm="forward")[:, -kept:].reshape(-1)

    return Call(run)


def torch_horner(_case: Case, samples: Array, coefficients: Array) -> Call:
    import torch

    points = tensor(samples)
    highest, *others = tensor(coefficients)

    def run() -> Array:
        value = highest
        for coefficient in others:
            value = torch.addcmul(coefficient, value, points)
        return value

    return Call(run)
