"""Small inputs with known answers, the added keywords, and what is refused."""

import inspect
import multiprocessing
import subprocess
import sys
from operator import attrgetter

import ml_dtypes
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, fetch, noise, put

import firnace
from firnace import _cache, ndimage, signal
from firnace._handover import OWN
from firnace._spectral import settings
from firnace.ndimage._windows import Extras

RANKS = ("medfilt", "medfilt2d", "order_filter")
SOS = [[0.5, 0, 0, 1, -0.5, 0]]


@pytest.mark.parametrize("package", ["signal", "ndimage"])
def test_signatures_are_scipys_with_a_few_more_keywords(package):
    methods = [f"ShortTimeFFT.{name}" for name in ("stft", "stft_detrend", "spectrogram", "istft")]
    for name in {*OWN[package], *methods * (package == "signal")} - {"ShortTimeFFT", "windows"}:
        ours, theirs = (
            [
                (parameter.name, parameter.kind, parameter.default)
                for parameter in inspect.signature(attrgetter(name)(module)).parameters.values()
                if parameter.name != "kwargs"
            ]
            for module in (getattr(firnace, package), getattr(scipy, package))
        )
        assert ours[: len(theirs)] == theirs
        added = {"dtype", "method", "device", *["out"] * (package == "signal")}
        more = {name for name, _, _ in ours[len(theirs) :]}
        if "extras" in more and package == "signal" and name not in RANKS:
            more |= set(settings.Extras.__annotations__)
        elif "extras" in more:
            more, added = more | set(Extras.__annotations__), added | {"nan_policy"}
        elif name in ("gaussian_laplace", "gaussian_gradient_magnitude"):
            more |= {"method", "device"}
        assert more - {"extras"} == added - {name for name, _, _ in theirs}


def test_host_calls_load_no_driver_and_no_other_array_library():
    program = """if True:
        import sys, firnace
        assert firnace.signal.convolve([1, 2], [1, 10]).tolist() == [1, 12, 20]
        # A GPU would do this one faster.
        firnace.ndimage.convolve1d([1.0] * (1 << 20), [1.0] * 8192)
        firnace.Plan([1.0]).stream().push([1.0])
        firnace.clear_cache()
        assert not {"torch", "cupy", "dask", "jax", "scipy.signal"} & set(sys.modules)
        assert sys.platform != "linux" or "libcuda" not in open("/proc/self/maps").read()
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_any_strides_are_honoured(place):
    whole = put(place, np.arange(6.0).reshape(2, 3))
    if place.startswith("torch"):
        backwards, repeated = whole.flip(0, 1), put(place, 7.0).expand(3)
    else:
        backwards, repeated = whole[::-1, ::-1], np.broadcast_to(put(place, 7.0), 3)
    assert_same(signal.convolve(backwards, [[1, 10]]), [[5.0, 54, 43, 30], [2, 21, 10, 0]], place)
    assert_same(signal.convolve(repeated, [1, 10]), [7.0, 77, 77, 70], place)
    assert_same(signal.convolve(whole[1, 1:], whole[:, 1]), [4.0, 21, 20], place)
    assert_same(signal.convolve(whole[:, ::2], [[1]]), [[0.0, 2], [3, 5]], place)


def test_foreign_byte_order_misalignment_and_read_only_memory_are_taken():
    x = np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1)
    for samples in (x, x.astype(">f8"), np.frombuffer(x.tobytes())):
        assert_same(signal.convolve(samples, np.array([1, 10], ">f8")), [0.0, 1, 12, 20])
        assert_same(signal.convolve([1.0, 0, 0, 0], samples), [0.0, 1, 2, 0, 0, 0])


def test_integers_are_rounded_and_saturated(place):
    def halved(values, stored, **keywords):
        return ndimage.convolve1d(put(place, np.array(values, stored)), [0.5], **keywords)

    for dtype in ("int16", "int32", "int64"):
        assert_same(halved([1, 3, 5, -1, -3, 7], dtype), np.array([0, 2, 2, 0, -2, 4], dtype))
    for dtype in ("uint8", "int16", "int32", "int64"):
        limits, expected = np.iinfo(dtype), np.zeros(4, dtype)
        expected[:3] = limits.max, limits.min, 2
        for source in ("float32", "float64"):
            assert_same(halved([1e30, -np.inf, 5, np.nan], source, dtype=dtype), expected)
    white = put(place, np.full((9, 9), 255, "uint8"))
    assert_same(ndimage.uniform_filter(white, 5), fetch(white))
    loud = put(place, np.array([0, 32767, 32767, 0], "int16"))
    expected = np.array([0, 14140, 32767, 32767, 32767, 14140, 0, -2991], "int16")
    assert_same(signal.resample_poly(loud, 2, 1, dtype="int16"), expected)


def test_half_floats_are_summed_in_single_precision(place):
    x, ones = put(place, np.array([60000, 60000, -60000], "float16")), np.ones(3, "float16")
    assert_same(signal.convolve(x, ones, "valid"), np.array([60000], "float16"), place)


def test_numpy_takes_bfloat16(place):
    x, h = (np.array(values, ml_dtypes.bfloat16) for values in ([1, 2, 3], [1, 10]))
    found = signal.convolve(x, h)
    assert (found.dtype, found.astype(float).tolist()) == (x.dtype, [1, 12, 23, 30])
    assert firnace.Plan(h, mode="causal").stream().push(x).tolist() == [1, 12, 23]
    assert signal.convolve(put(place, [1.0, 2, 3]), h).tolist() == [1, 12, 23, 30]


@pytest.mark.parametrize("stored", ["int16", "float32", "float64"])
def test_dtype_chooses_the_result(place, stored):
    x, h = noise(300, stored), noise(9)
    for call in (
        lambda module, x, **more: module.signal.fftconvolve(x, h, **more),
        lambda module, x, **more: module.signal.upfirdn(h, x, 2, 3, **more),
        lambda module, x, **more: module.signal.sosfiltfilt(SOS, x, **more),
        lambda module, x, **more: module.ndimage.gaussian_filter(x, 2, **more),
    ):
        expected = call(scipy, x.astype(float)).astype("float32")
        assert_same(call(firnace, put(place, x), dtype=np.float32), expected, place)


def test_method_decides_whether_a_loud_sample_reaches_quiet_outputs():
    x, h = np.ones(500), np.ones(5)
    x[0] = 1e30
    quiet = {way: signal.fftconvolve(x, h, "valid", method=way)[9] for way in ("direct", "fft")}
    assert quiet["direct"] == 5 != quiet["fft"]


def test_causal_is_the_start_of_full(place):
    x, h = noise((2, 3, 20)), noise((1, 3, 20), seed=1)
    found = signal.fftconvolve(put(place, x), put(place, h), "causal", axes=-1)
    assert_same(found, scipy.signal.fftconvolve(x, h, axes=-1)[..., :20], place)


def test_the_first_operand_may_hold_nan_though_it_is_the_shorter():
    assert_same(signal.convolve([np.nan, 1], [1, 2, 3]), [np.nan, np.nan, np.nan, 3])


def test_a_nan_in_a_shorter_first_operand_stays_in_its_line(place):
    short, long = put(place, np.array([[np.nan, 1], [1, 10]])), put(place, np.ones((2, 3)))
    found = fetch(signal.fftconvolve(short, long, axes=1))
    assert np.isnan(found[0, :3]).all()
    assert_same(found[1], [1.0, 11, 11, 10])


def test_correlate2d_conjugates_the_second_operand_though_it_is_the_larger():
    small, large = noise((2, 2), "complex128"), noise((3, 4), "complex128")
    expected = scipy.signal.correlate(small, large, "valid")
    assert_same(signal.correlate2d(small, large, "valid"), expected)


def test_scalars_and_empty_arrays(place):
    assert_same(signal.correlate(put(place, 2.0), put(place, 3j)), -6j)
    assert_same(ndimage.gaussian_filter(put(place, 2.0), 1), 2.0)
    nothing = put(place, np.ones((0, 4)))
    assert_same(signal.fftconvolve(nothing, [[1]]), np.ones(0), place)
    for axis in (0, 1):
        assert_same(signal.sosfilt(SOS, nothing, axis), np.ones((0, 4)), place)


def test_a_filter_without_recursion_carries_its_state(place):
    x, b, state = noise((30, 2)), noise(8), noise((7, 1), seed=1)
    expected, last = scipy.signal.lfilter(b, 2, x, 0, state)
    state, pieces = put(place, state), []
    for chunk in np.split(x, [3, 3, 20]):
        piece, state = signal.lfilter(put(place, b), 2, put(place, chunk), 0, state)
        pieces.append(fetch(piece))
    assert_same(np.concatenate(pieces), expected)
    assert_same(state, last, place)


def test_an_output_array_is_filled_even_if_it_is_the_input(place):
    x = noise((6, 8))
    expected = scipy.ndimage.gaussian_filter(x, 1)
    same = put(place, x.copy())
    apart, strided = put(place, np.zeros((6, 8))), put(place, np.zeros((6, 16)))[:, ::2]
    for output in (apart, strided, same):
        assert ndimage.gaussian_filter(same, 1, output=output) is output
        assert_same(output, expected)


def filter_ones():
    found = signal.convolve(np.ones(1 << 22, "float32"), np.ones(64, "float32"), "valid")
    np.testing.assert_allclose(found, 64, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_filters_too():
    filter_ones()
    child = multiprocessing.get_context("fork").Process(target=filter_ones, daemon=True)
    with _cache.PLANS.lock:
        child.start()
    child.join(60)
    assert child.exitcode == 0


ONES = np.ones(40)
REFUSALS = [
    (ValueError, "'gpu'", lambda: signal.convolve(ONES, [1], device="gpu")),
    (RuntimeError, "no CUDA device", lambda: signal.convolve(ONES, [1], device="cuda:99")),
    (ValueError, "'slow'", lambda: ndimage.uniform_filter(ONES, method="slow")),
    (TypeError, "complex", lambda: signal.convolve(ONES, [1j], dtype=float)),
    (ValueError, "int16", lambda: ndimage.uniform_filter(ONES, output=float, dtype="int16")),
    (ValueError, "read-only", lambda: ndimage.uniform_filter(ONES, 3, np.frombuffer(bytes(320)))),
    (ValueError, "zero", lambda: signal.lfilter([1], [0, 1], ONES)),
    (ValueError, "got 6", lambda: signal.filtfilt([1, 1], 1, np.ones(6))),
    (ValueError, "zi has", lambda: signal.lfilter([1], [1, 0.5], ONES, zi=[0, 0])),
    (ValueError, "zi has", lambda: signal.sosfilt(SOS, ONES, zi=[0, 0])),
    (ValueError, "broadcast", lambda: signal.sosfilt([SOS] * 3, np.ones((2, 9)))),
    (ValueError, "got 6", lambda: signal.sosfiltfilt(SOS, np.ones(6))),
]


@pytest.mark.parametrize(("kind", "words", "call"), REFUSALS)
def test_a_refusal_names_the_fault_or_the_alternative(kind, words, call):
    with pytest.raises(kind, match=words):
        call()


@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 4, 3), 2), ((2, 4, 3), 2), ((3, 1, 4), 0), ((3, 2, 4), 0)]
)
@pytest.mark.parametrize("stride", [1, 2])
def test_a_bank_on_one_line_has_the_broadcast_shape(place, shape, axis, stride):
    bank, line = noise(shape), [1, 1, 1]
    line[axis] = 20
    every = (*[slice(None)] * axis, slice(None, None, stride))
    x = noise(tuple(line))
    expected = scipy.signal.fftconvolve(x[every], bank, axes=axis)
    assert_same(signal.fftconvolve(put(place, x)[every], put(place, bank), axes=axis), expected)
