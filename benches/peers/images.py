"""How each rival does a kernel of several dimensions, and an image of bytes."""

import cupy as cp
from cases import Case
from rivals import Array, Call, call_native, padded, poisoned, round_up, tensor


def extended(case: Case, samples: Array) -> Array:
    return padded(case, samples, tuple(length + case.taps - 1 for length in case.shape))


def npp(case: Case, samples: Array, kernel: Array) -> Call:
    # The region is larger, since for 3 x 3 NPP repeats its last row and column.
    rows, columns = (length + round_up(case.taps, 8) for length in case.shape)
    pitch = round_up(columns + case.taps, 64)
    # NPP reads a little past both ends of what it needs.
    guard = 1 << 16
    source = cp.pad(padded(case, samples, (rows + case.taps, pitch)).ravel(), guard)[guard:]
    output = poisoned((rows, pitch), case.dtype)

    def run() -> Array:
        call_native("npp", [source, kernel, output], pitch, pitch, rows, columns, case.taps, 2)
        return output[: case.shape[0], : case.shape[1]]

    return Call(run)


def cupy_convolve(case: Case, samples: Array, kernel: Array) -> Call:
    from cupyx.scipy.ndimage import convolve

    output = poisoned(case.shape, case.dtype)
    origin = case.start - case.taps // 2
    return Call(lambda: convolve(samples, kernel, output, case.edge, origin=origin))


def cupy_fftconvolve(case: Case, samples: Array, kernel: Array) -> Call:
    from cupyx.scipy.signal import fftconvolve

    source = extended(case, samples)
    return Call(lambda: fftconvolve(source, kernel, "valid"))


def cupy_bytes(case: Case, samples: Array, taps: Array) -> Call:
    from cupyx.scipy.ndimage import convolve1d

    between, output = poisoned(case.shape, "float32"), cp.zeros(case.shape, case.dtype)

    def run() -> Array:
        convolve1d(samples, taps, 0, between, case.edge)
        return convolve1d(between, taps, 1, output, case.edge)

    return Call(run)


def torch_conv(case: Case, samples: Array, kernel: Array) -> Call:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    source = tensor(extended(case, samples))[None, None]
    weight = tensor(kernel).flip(case.axes)[None, None]
    convolve = torch.conv2d if len(case.axes) == 2 else torch.conv3d
    return Call(lambda: convolve(source, weight)[0, 0])


def torch_fft(case: Case, samples: Array, kernel: Array) -> Call:
    import torch
    from cupyx.scipy.fft import next_fast_len

    shape = tuple(next_fast_len(length + case.taps - 1, real=True) for length in case.shape)
    source = tensor(padded(case, samples, shape))
    spectrum = torch.fft.rfftn(tensor(kernel), shape, norm="forward")
    kept = tuple(slice(case.taps - 1, case.taps - 1 + length) for length in case.shape)

    def run() -> Array:
        return torch.fft.irfftn(torch.fft.rfftn(source).mul_(spectrum), shape, norm="forward")[kept]

    return Call(run)
