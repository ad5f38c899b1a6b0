"""Filters that are reduced to others. test_properties.py has them on random calls."""

from functools import partial

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, fetch, noise, put

from firnace import ndimage, signal


def test_known_answers(place):
    smoothed = signal.savgol_filter(put(place, [2, 2, 5, 2, 1, 0, 1, 4, 9]), 5, 2)
    assert_same(smoothed, np.array([58, 111, 124, 100, 23, 6, 35, 140, 315]) / 35, place)
    halved = signal.resample_poly(put(place, 100 + np.arange(60.0)), 1, 2, padtype="line")
    assert_same(halved[:2], [100.0, 102], place)


def test_derivatives_keep_the_digits_under_an_offset(place):
    # Every sample is exact, and the slope is one last bit of the offset.
    x = np.float32(101_325 + np.add.outer(np.zeros(70), np.arange(300) / 128))
    inside = slice(16, -16)
    for found, slope in [
        (ndimage.sobel(put(place, x)), 8 / 128),
        (ndimage.prewitt(put(place, x.T.copy()), 0).T, 6 / 128),
        (signal.savgol_filter(put(place, x), 31, 2, 1), 1 / 128),
        (ndimage.gaussian_gradient_magnitude(put(place, x), 3), 1 / 128),
    ]:
        np.testing.assert_allclose(fetch(found)[:, inside], slope, rtol=2e-3)
    assert not fetch(ndimage.laplace(put(place, x)))[:, inside].any()


def antisymmetric(length, dtype="float64"):
    return noise(length, dtype) - noise(length, dtype)[::-1]


def along_last(x, weights):
    return weights.reshape(*[1] * (x.ndim - 1), -1)


DERIVATIVES = [
    ndimage.sobel,
    ndimage.prewitt,
    ndimage.laplace,
    *(partial(ndimage.gaussian_filter, sigma=2, order=order) for order in (1, 3)),
    *(partial(ndimage.gaussian_gradient_magnitude, sigma=sigma) for sigma in (0.7, 9, 40)),
    *(partial(ndimage.gaussian_filter, sigma=9, order=1, mode=m) for m in ("wrap", "nearest")),
    *(partial(ndimage.correlate1d, weights=antisymmetric(n)) for n in (2, 3, 9, 301)),
    *(partial(ndimage.correlate1d, weights=antisymmetric(n, "complex128")) for n in (5, 301)),
    *(lambda x, n=n: ndimage.correlate(x, along_last(x, antisymmetric(n))) for n in (4, 5, 301)),
    lambda x: ndimage.correlate(x, antisymmetric(8**x.ndim).reshape((8,) * x.ndim)),
]


@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("shape", [(5,), (30_000,), (60, 70), (12, 13, 14)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_derivative_of_a_plateau_is_zero(derivative, shape, dtype):
    for level in (0.1, 1 / 3, -7.7, 1e6 + 0.1):
        assert not derivative(np.full(shape, level, dtype)).any()


@pytest.mark.parametrize("length", [5, 9, 301])
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_only_flat_windows_give_that_zero(length, method):
    x, weights = np.full(30_000, 0.1), antisymmetric(length)
    x[[5000, 10_000, 20_000]] = np.nan, 0.1 + 2e-15, 7
    x[25_000:26_000] = np.inf
    found = ndimage.correlate1d(x, weights, mode="constant", method=method)
    with np.errstate(invalid="ignore"):
        expected = scipy.ndimage.correlate1d(x, weights, mode="constant")
    assert not found[1000:4000].any()
    assert found[10_000 - length : 10_000 + length].any()
    assert np.array_equal(np.isfinite(found), np.isfinite(expected))
    assert_same(found[np.isfinite(found)], expected[np.isfinite(found)])


def test_taps_past_both_ends_cancel_nothing():
    weights = antisymmetric(301)
    found = ndimage.correlate1d(np.full(20, 0.1), weights, mode="constant")
    assert_same(found, scipy.ndimage.correlate1d(np.full(20, 0.1), weights, mode="constant"))


@pytest.mark.parametrize("samples", [2, 63, 4096, 70_001, 300_000])
@pytest.mark.parametrize("axis", [0, 1])
def test_detrending_keeps_the_digits_and_a_nan_in_its_line(place, samples, axis):
    x = np.float32(1e6 + noise((3, samples)))
    expected = scipy.signal.detrend(x.astype(float) - 1e6)
    x[1, 1] = expected[1] = np.nan
    found = signal.detrend(put(place, np.moveaxis(x, 1, axis).copy()), axis)
    assert_same(np.moveaxis(fetch(found), axis, 1), np.float32(expected), tolerance=1e-6)


@pytest.mark.parametrize(("length", "order"), [(101, 4), (1001, 9), (4000, 2)])
def test_a_polynomial_passes_a_long_fit_unchanged(place, length, order):
    polynomial = np.polynomial.Polynomial(noise(order + 1))
    places, step = np.linspace(-1, 1, 5000, retstep=True)
    x, late = put(place, polynomial(places)), (1 - length % 2) * step / 2
    for deriv in (0, 1):
        found = fetch(signal.savgol_filter(x, length, order, deriv, step))
        expected, inside = polynomial.deriv(deriv)(places), slice(length // 2, -(length // 2))
        expected[inside] = polynomial.deriv(deriv)(places + late)[inside]
        assert_same(found, expected, tolerance=1e-10)


def test_integer_results_saturate_once(place):
    x = np.array([[0, 200, 0], [0, 100, 0]], "uint8")
    for name in ("sobel", "laplace"):
        exact = getattr(scipy.ndimage, name)(x.astype(float), mode=("reflect", "mirror"))
        found = getattr(ndimage, name)(put(place, x), mode=("reflect", "mirror"))
        assert_same(found, exact.clip(0, 255).astype("uint8"), place)


@pytest.mark.parametrize("mode", ["antireflect", "antisymmetric", "smooth"])
def test_a_nan_at_one_end_stays_away_from_the_other(place, mode):
    x = np.r_[np.nan, np.arange(49.0)]
    for line in (x, x[::-1]):
        found = signal.upfirdn([1.0, 1, 1], put(place, line), mode=mode)
        assert_same(found, scipy.signal.upfirdn([1.0, 1, 1], line, mode=mode))


def test_absurd_settings_take_no_memory_and_no_time():
    x = noise((1000, 100))
    found = signal.upfirdn([1.0, 1], x, 1, 1 << 24, mode="line")
    assert_same(found, scipy.signal.upfirdn([1.0, 1], x, 1, 1 << 24, mode="line"))
    assert not signal.savgol_filter(x, 5, 2, 10**9, 2).any()


@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "uint16"])
@pytest.mark.parametrize(("sigma", "mode"), [(0.8, "reflect"), (2, "constant"), (7, "wrap")])
def test_two_terms_of_an_image(place, name, dtype, sigma, mode):
    x = (100 * abs(noise((150, 310)))).clip(0, 255).astype(dtype)
    x[20:100, 40:200] = 77
    found = fetch(getattr(ndimage, name)(put(place, x), sigma, mode=mode))
    exact = getattr(scipy.ndimage, name)(x.astype(float), sigma, mode=mode)
    assert found.dtype == dtype
    if dtype == "float32":
        assert_same(found, np.float32(exact))
    else:
        assert abs(found - exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).max() < 0.501
