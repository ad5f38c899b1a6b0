"""Absurd sizes, and calls that are too long to wait for."""

import signal as os_signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, noise, put

from firnace import Channelizer, Plan, ndimage, signal

ONES, HUGE = np.ones(40), np.broadcast_to(np.float32(1), 1 << 28)
SECTIONS = np.broadcast_to([1.0, 0, 0, 1, -0.5, 0], (100_000, 6))
ABSURD = [
    lambda: ndimage.gaussian_filter(np.ones((32, 32)), 5e6),
    lambda: ndimage.gaussian_filter(ONES, np.inf),
    lambda: ndimage.gaussian_filter(ONES, 1, truncate=1e7),
    lambda: ndimage.gaussian_filter(ONES, 1, radius=1 << 24),
    lambda: ndimage.gaussian_filter(ONES, 1, order=1 << 40),
    lambda: ndimage.uniform_filter(ONES, 1 << 25),
    lambda: ndimage.uniform_filter(ONES, 10**400),
    lambda: ndimage.convolve1d(ONES, HUGE),
    lambda: ndimage.convolve(ONES[None], HUGE.reshape(1 << 14, -1)),
    lambda: signal.convolve(ONES, HUGE, "same"),
    lambda: signal.fftconvolve(HUGE, HUGE),
    lambda: signal.upfirdn(HUGE, ONES),
    lambda: signal.upfirdn([1], [1.0], up=1 << 40),
    lambda: signal.upfirdn([1], [1.0], down=1 << 70),
    lambda: signal.resample_poly([1.0], 1 << 40, 1),
    lambda: signal.resample_poly(ONES, 2, 1, window=HUGE),
    lambda: signal.decimate(ONES, 1 << 24, ftype="fir"),
    lambda: signal.decimate(ONES, 2, 1 << 40, ftype="fir"),
    lambda: signal.decimate(ONES, 2, 1 << 40),
    lambda: signal.lfilter(HUGE, 2, ONES),
    lambda: signal.filtfilt([1], HUGE, ONES),
    lambda: signal.sosfilt(SECTIONS, ONES),
    lambda: signal.sosfiltfilt(SECTIONS, ONES),
    lambda: Plan(HUGE),
    lambda: Plan.sections(SECTIONS),
    lambda: Channelizer(HUGE, 4),
]


@pytest.mark.parametrize("call", ABSURD)
def test_an_absurd_size_is_refused_before_any_large_allocation(call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call",
    [
        lambda: ndimage.gaussian_filter(ONES, np.nan),
        lambda: ndimage.gaussian_filter(np.ones((2, 2)), [1, np.float32("nan")]),
        lambda: ndimage.gaussian_filter1d(ONES, np.nan, radius=2),
        lambda: ndimage.gaussian_filter(ONES, 1, truncate=np.nan),
        lambda: ndimage.uniform_filter(ONES, np.nan),
    ],
)
def test_a_width_of_nan_is_refused(call):
    with pytest.raises(ValueError, match="NaN"):
        call()


@pytest.mark.parametrize("mode", ["reflect", "constant", "nearest", "mirror", "wrap"])
@pytest.mark.parametrize("samples", [1, 2, 7])
def test_a_filter_far_longer_than_its_axis_gives_scipys_result(place, mode, samples):
    x, edge = noise((samples, 3)), {"mode": mode, "cval": 2}
    for name, *arguments in [("gaussian_filter", 300), ("gaussian_filter", 9, 1)]:
        found = getattr(ndimage, name)(put(place, x), *arguments, **edge)
        assert_same(found, getattr(scipy.ndimage, name)(x, *arguments, **edge))
    for origin in (-50, 0, 49):
        found = ndimage.uniform_filter(put(place, x), 100, origin=origin, **edge)
        assert_same(found, scipy.ndimage.uniform_filter(x, 100, origin=origin, **edge))


def interrupt(call):
    """Presses Ctrl-C during a call that would take many minutes, and waits for its threads."""
    # A job in the background starts with the signal ignored.
    os_signal.signal(os_signal.SIGINT, os_signal.default_int_handler)
    press = threading.Timer(0.5, os_signal.raise_signal, [os_signal.SIGINT])
    press.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    press.join()
    for _ in range(300):
        before = time.process_time()
        time.sleep(0.1)
        if time.process_time() - before < 0.02:
            return
    pytest.fail("the call went on after it was interrupted")


LINE = np.ones(1 << 26, "float32")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.card)])
@pytest.mark.parametrize(
    "call",
    [
        lambda **on: ndimage.convolve1d(LINE, LINE[: 1 << 20], method="direct", **on),
        lambda **on: ndimage.convolve1d(
            LINE, LINE[: 1 << 20], output=np.empty_like(LINE), method="direct", **on
        ),
        lambda **on: ndimage.convolve(
            LINE.reshape(8192, -1), np.ones((700, 700)), method="direct", **on
        ),
        lambda **on: signal.lfilter(LINE[: 1 << 22], [1, -0.5], LINE, dtype="float32", **on),
        lambda **on: Plan(LINE[: 1 << 20], method="direct", **on).stream().push(LINE),
        lambda **on: ndimage.median_filter(
            LINE.reshape(512, 512, -1), 40, dtype="float64", mode="constant", cval=0.1, **on
        ),
    ],
    ids=["line", "output", "image", "recursion", "stream", "median"],
)
def test_ctrl_c_ends_a_call_and_leaves_the_package_usable(call, device):
    interrupt(lambda: call(device=device))
    found = signal.convolve(LINE[: 1 << 20], LINE[:300], "valid", "direct", device=device)
    assert (found == 300).all()


def test_an_interrupted_chunk_leaves_the_stream_as_it_was():
    stream = Plan(LINE[: 1 << 18], mode="causal", method="direct", device="cpu").stream()
    assert stream.push(LINE[:2]).tolist() == [1, 2]
    interrupt(lambda: stream.push(LINE))
    assert stream.push(LINE[:2]).tolist() == [3, 4]
