"""Silence, plateaus, masks, fill values and NaN taps, with each output judged by its own window."""

import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, fetch, noise, put

import firnace
from firnace import ndimage, signal
from firnace._step import Step
from firnace._weights import fitted

BOX, SQUARE = np.hanning(303)[1:-1] / 151, np.ones((25, 25)) / 625
# The calls that SciPy sums directly, each with taps of one sign and the rank of its samples.
DIRECT = {
    "convolve1d": (1, lambda root, x: root.ndimage.convolve1d(x, BOX)),
    "correlate1d": (1, lambda root, x: root.ndimage.correlate1d(x, BOX)),
    "gaussian_filter1d": (1, lambda root, x: root.ndimage.gaussian_filter1d(x, 40)),
    "upfirdn": (1, lambda root, x: root.signal.upfirdn(BOX, x)),
    "resample_poly": (1, lambda root, x: root.signal.resample_poly(x, 1, 2, window=BOX)),
    "lfilter": (1, lambda root, x: root.signal.lfilter(BOX, 2, x)),
    "lfilter-zeros": (1, lambda root, x: root.signal.lfilter(BOX, [2, 0, 0], x)),
    "filtfilt": (1, lambda root, x: root.signal.filtfilt(BOX, 1, x, padtype="even")),
    "filtfilt-bare": (1, lambda root, x: root.signal.filtfilt(BOX, [1, 0], x, padtype=None)),
    "convolve": (2, lambda root, x: root.ndimage.convolve(x, SQUARE)),
    "correlate": (2, lambda root, x: root.ndimage.correlate(x, SQUARE)),
    "gaussian_filter": (2, lambda root, x: root.ndimage.gaussian_filter(x, (2, 30))),
    "convolve2d": (2, lambda root, x: root.signal.convolve2d(x, SQUARE)),
    "correlate2d": (2, lambda root, x: root.signal.correlate2d(SQUARE, x, "valid")),
}


def uneven(rank, loud):
    """Along the last axis: a loud stretch past the middle, silence, and a quiet plateau."""
    line = np.repeat([loud, 0, 1e-4], np.multiply([7, 2, 3], 1000 if rank == 1 else 200))
    return line if rank == 1 else np.tile(line, (40, 1))


@pytest.mark.parametrize("name", DIRECT)
@pytest.mark.parametrize(("dtype", "loud"), [("float32", 1e4), ("float64", 9.97e36)])
def test_every_output_keeps_its_own_digits(place, name, dtype, loud):
    rank, call = DIRECT[name]
    x = uneven(rank, loud).astype(dtype)
    expected = call(scipy, x.astype(float))
    assert (expected == 0).any()
    found = fetch(call(firnace, put(place, x)))
    np.testing.assert_allclose(found, expected, rtol=700 * np.finfo(dtype).eps)


def test_silence_stays_silent_under_the_designed_filters(place):
    x = uneven(1, 1e4)
    for found in (
        ndimage.uniform_filter(put(place, x), 400)[7300:8700],
        signal.decimate(put(place, x), 2, 600, "fir")[3700:4300],
        signal.resample_poly(put(place, x), 1, 20)[365:435],
    ):
        assert not fetch(found).any()


@pytest.mark.parametrize("baseline", [0.0, 1.0])
def test_smoothing_adds_no_peaks(place, baseline):
    x = np.full(100_000, baseline)
    x[5000::10_000] += 1
    peaks, _ = scipy.signal.find_peaks(fetch(ndimage.gaussian_filter1d(put(place, x), 20)))
    assert peaks.tolist() == list(range(5000, 100_000, 10_000))


def test_a_point_spreads_to_its_kernel_and_no_further(place):
    x = np.zeros((64, 64))
    x[30, 30] = 1
    found = fetch(ndimage.convolve(put(place, x), np.ones((13, 13))))
    assert (np.count_nonzero(found), found.sum()) == (169, 169)


def test_a_fill_value_reaches_only_its_neighbours(place):
    x = np.full((1024, 1024), 15, "float32")
    x[0, 0] = 1e20
    found = fetch(ndimage.gaussian_filter(put(place, x), 20))
    found[:81, :81] = 15
    assert (found == 15).all()


def test_a_masked_mean_is_right_in_its_tails(place):
    mask = np.zeros((400, 400), "float32")
    mask[:200, :200] = 1
    sums, weights = (fetch(ndimage.gaussian_filter(put(place, x), 25)) for x in (7 * mask, mask))
    np.testing.assert_allclose(sums[:300, :300] / weights[:300, :300], 7, rtol=1e-5)
    assert not weights[300:].any()
    assert not sums[:, 300:].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("radius", [2, 7, 20])
def test_a_nan_spreads_in_the_shape_of_the_kernel(place, dtype, radius):
    disk = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    x = noise((100, 100), dtype)
    x[50, 50] = np.nan
    found = fetch(ndimage.convolve(put(place, x), disk.astype(dtype)))
    assert np.isnan(found).sum() == disk.sum()
    np.testing.assert_allclose(found, scipy.ndimage.convolve(x, disk), atol=1e-3)


MEANS = {
    "narrow": lambda x: ndimage.gaussian_filter(x, 2),
    "wide": lambda x: ndimage.gaussian_filter(x, 40),
    "line": lambda x: ndimage.gaussian_filter1d(x, 5, 0),
    "box": lambda x: ndimage.uniform_filter(x, 10),
    "long box": lambda x: ndimage.uniform_filter1d(x, 301),
}


@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize("value", [1, 255, 0.1])
def test_a_mean_keeps_a_constant_and_the_range(place, name, value):
    x = np.full((200, 700), value, "float32")
    assert (fetch(MEANS[name](put(place, x))) == x).all()
    x[:30, :200] = 0
    found = fetch(MEANS[name](put(place, x)))
    assert (found.min() >= 0, found.max()) == (True, x.max())


def test_a_derivative_under_an_offset_keeps_its_digits(place):
    x = (101_325 + np.arange(2000) / 128).astype("float32")
    found = fetch(ndimage.gaussian_filter1d(put(place, x), 3, order=1))
    np.testing.assert_allclose(found[20:-20], 0.007808, atol=1e-6)
    image = 101_325 + noise((50, 50), "float32")
    laplacian = np.array([[0, 0.1, 0], [0.1, -0.4, 0.1], [0, 0.1, 0]])
    found = fetch(ndimage.convolve(put(place, image), laplacian))
    np.testing.assert_allclose(found, scipy.ndimage.convolve(image, laplacian), atol=1e-6)


TAKING_TAPS = {
    "convolve": lambda root, x, h: root.signal.convolve(x, h, method="direct"),
    "correlate": lambda root, x, h: root.signal.correlate(x, h, "same", "direct"),
    "swapped": lambda root, x, h: root.signal.convolve(h, x, method="direct"),
    "convolve2d": lambda root, x, h: root.signal.convolve2d(x[None], h[None]),
    "lfilter": lambda root, x, h: root.signal.lfilter(h, 1, x),
    "upfirdn": lambda root, x, h: root.signal.upfirdn(h, x, down=2),
    "convolve1d": lambda root, x, h: root.ndimage.convolve1d(x, h, mode="constant"),
    "filtfilt": lambda root, x, h: root.signal.filtfilt(h, 1, x),
}


@pytest.mark.parametrize("name", TAKING_TAPS)
def test_a_nan_tap_gives_scipys_nans(place, name):
    call, x, h = TAKING_TAPS[name], noise(40), np.array([1, 2, 3, np.nan])
    # SciPy's filtfilt solves for its first state, and some of its versions refuse NaN there.
    expected = x * np.nan if name == "filtfilt" else call(scipy, x, h)
    assert_same(call(firnace, put(place, x), h), expected, place)
    # On a GPU, such a tap need not count the zeros past an end as samples.
    beside = fetch(call(firnace, put(place, x), put(place, h)))
    assert np.isnan(beside[..., 3:-3]).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, complex(1, -np.inf)])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, bad: signal.fftconvolve(x, [bad, 1], "valid"),
        lambda x, bad: signal.resample_poly(x, 1, 2, window=[1, bad, 1]),
        lambda x, bad: signal.lfilter([1], [1, -2, bad], x),
        lambda x, bad: signal.lfilter([1], [bad, 0.5], x),
        lambda x, bad: signal.sosfiltfilt([[1, bad, 0, 1, -0.5, 0]], x),
        lambda x, bad: ndimage.convolve(x.reshape(2, -1), [[1, bad], [1, 1]]),
        lambda x, bad: firnace.Plan([1, bad])(x),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_no_coefficient_is_refused_for_not_being_finite(place, call, bad):
    x = noise(40)
    assert np.isnan(fetch(call(put(place, x), bad))).all()
    assert np.isnan(call(da.from_array(x, 10), bad).compute()).all()


def test_streams_and_channelizers_take_them_too(place):
    x = put(place, noise(8))
    for plan in (firnace.Plan([np.nan, 1], mode="causal"), firnace.Channelizer([np.inf, 1], 2)):
        for found in (plan(x), plan.stream().push(x)):
            assert np.count_nonzero(np.isnan(fetch(found))) == 8
    assert "direct" in firnace.Plan([np.nan]).explain(x)


def test_a_nan_tap_spoils_no_other_line(place):
    found = signal.fftconvolve(put(place, np.ones((2, 3))), [[1, np.nan], [1, 10]], axes=1)
    assert_same(found, [[1, np.nan, np.nan, np.nan], [1, 11, 11, 10]])


def test_taps_too_large_for_single_precision_are_summed_in_double(place):
    x = np.full(3, 1e-30, "float32")
    assert_same(ndimage.convolve1d(put(place, x), [1e40]), np.full(3, 1e10, "float32"), place)


@pytest.mark.parametrize(("inner", "method"), [(0, "auto"), (5, "direct")])
def test_a_ring_is_summed_without_a_transform_that_could_clear_nothing(place, inner, method):
    distances, x = np.hypot(*np.ogrid[-12:13, -12:13]), noise((60, 70))
    weights = 1.0 * ((inner <= distances) & (distances <= 12))
    step = Step("kernel", (0, 1), "float64", "centered", is_of_ndimage=True)
    assert fitted(step, x, weights, 0).method == method
    assert_same(ndimage.convolve(put(place, x), weights), scipy.ndimage.convolve(x, weights))
