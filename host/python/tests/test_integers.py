"""Integer results, against Python's integers."""

from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, fetch, put
from hypothesis import given
from hypothesis import strategies as st

from firnace import Plan, ndimage, signal

TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
TIMES = 1_700_000_000_000_000_000 + np.array([0, 1001, 2003, 3004])


def exactly(x, h, dtype):
    """The full convolution, rounded to nearest even and saturated."""
    x, h = (np.array([Fraction(value) for value in np.asarray(v).tolist()]) for v in (x, h))
    limits = np.iinfo(dtype)
    return np.array([min(max(round(y), limits.min), limits.max) for y in np.convolve(x, h)], dtype)


def test_products_and_timestamps(place):
    for convert in (lambda taps: put(place, taps), np.array):
        found = signal.convolve(put(place, [300000007]), convert([300000007]))
        assert_same(found, [90000004200000049], place)
        times = put(place, TIMES)
        assert_same(signal.convolve(times, convert([1, -1]), "valid"), [1001, 1002, 1001])
        assert_same(ndimage.correlate1d(times, convert([-1.0, 1])), [0, 1001, 1002, 1001])
        halfway = TIMES[0] + np.array([0, 500, 1502, 2504])
        assert_same(ndimage.correlate1d(times, convert([0.5, 0.5])), halfway)
        plateau = np.full(9, 30001, "int16")
        for taps in ([1001, 1, -1001], [1000.3, 1, -1000.3]):
            assert_same(ndimage.correlate1d(put(place, plateau), convert(taps)), plateau)


def test_a_filter_that_changes_nothing_keeps_every_digit(place):
    times = put(place, TIMES)
    assert_same(ndimage.gaussian_filter(times, 0), TIMES)
    assert_same(signal.resample_poly(times, 2, 2), TIMES)
    image = np.full((5, 5), TIMES[1])
    assert_same(ndimage.uniform_filter(put(place, image), 4, mode="constant", cval=TIMES[1]), image)


def test_a_wide_box_keeps_a_bright_plateau(place):
    for size in (301, 1000, 5000):
        plateau = np.full(12_000, 65533, "uint16")
        assert_same(ndimage.uniform_filter1d(put(place, plateau), size), plateau)


@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
@pytest.mark.parametrize(("bits", "taps"), [(22, 400), (15, 30_000), (24, 30_000)])
def test_long_sums(place, method, bits, taps):
    x, h = np.random.default_rng(0).integers(0, 1 << bits, (2, taps))
    assert_same(signal.convolve(put(place, x), put(place, h), method=method), np.convolve(x, h))


@st.composite
def integers(draw, dtype, longest):
    """Near one value of any size, so that large sums often cancel."""
    limits = np.iinfo(dtype)
    base = draw(st.integers(limits.min, limits.max)) >> draw(st.integers(0, limits.bits))
    near = st.integers(-300, 300).map(lambda more: min(max(base + more, limits.min), limits.max))
    values = near | st.sampled_from([0, 1, limits.min, limits.max, max(-base, limits.min)]).map(
        lambda value: min(value, limits.max)
    )
    return np.array(
        draw(st.lists(draw(st.sampled_from([near, values])), min_size=1, max_size=longest)), dtype
    )


@given(data=st.data(), method=st.sampled_from(["auto", "direct", "fft"]))
def test_any_result_is_exact_or_saturates(place, data, method):
    stored, taps_type, result = (data.draw(st.sampled_from(TYPES)) for _ in range(3))
    x, h = data.draw(integers(stored, 90)), data.draw(integers(taps_type, 90))
    if data.draw(st.booleans()) and h.dtype.kind == "i":
        h = np.concatenate([h >> 1, -(h >> 1)])
    taps = put(place, h) if data.draw(st.booleans()) else h
    found = signal.convolve(put(place, x), taps, method=method, dtype=result)
    assert_same(found, exactly(x, h, result), place)


@given(data=st.data(), scale=st.sampled_from([1, 2.0**30, 0.25]))
def test_so_is_one_under_taps_that_are_floats(place, data, scale):
    stored, result = (data.draw(st.sampled_from(TYPES)) for _ in range(2))
    x, h = data.draw(integers(stored, 20)), data.draw(integers("int16", 9)) * float(scale)
    found = signal.upfirdn(h, put(place, x), dtype=result)
    assert_same(found, exactly(x, h, result), place)


def test_edges_images_and_rates(place):
    random, fill = np.random.default_rng(1), (1 << 55) + 1
    x, h = random.integers(-(1 << 55), 1 << 55, (9, 8)), random.integers(-9, 9, (3, 4))
    for boundary in ("fill", "wrap", "symm"):
        found = signal.convolve2d(put(place, x), h, "same", boundary, fill)
        assert_same(found, scipy.signal.convolve2d(x, h, "same", boundary, fill))
    spread = np.zeros(22, "int64")
    spread[::3] = x[0]
    found = signal.upfirdn(h[0], put(place, x[0]), 3, 2, dtype="int64")
    assert_same(found, np.convolve(spread, h[0])[::2])


def test_plans_streams_and_chunks(place):
    plan, expected = Plan([1, -1], mode="full", dtype="int64"), exactly(TIMES, [1, -1], "int64")
    assert_same(plan(put(place, TIMES)), expected, place)
    stream = plan.stream()
    pieces = [stream.push(put(place, chunk)) for chunk in np.split(TIMES, 2)] + [stream.flush()]
    assert_same(np.concatenate([fetch(piece) for piece in pieces]), expected)
    loud = Plan([1001, 1, -1001], mode="valid", dtype="int16").stream()
    assert_same(loud.push(put(place, np.full(3, 30001, "int16"))), np.int16([30001]))
    many = np.tile(TIMES, 5)
    assert_same(plan(da.from_array(many, 6)).compute(), exactly(many, [1, -1], "int64"))


def test_a_state_is_carried_exactly(place):
    state, pieces = put(place, TIMES[:1] * -1), []
    for chunk in np.split(TIMES, 2):
        piece, state = signal.lfilter([1, -1], 1, put(place, chunk), zi=state, dtype="int64")
        pieces.append(fetch(piece))
    assert_same(np.concatenate(pieces), [0, 1001, 1002, 1001])
    limits = np.iinfo("int64")
    x, state = put(place, [limits.max, limits.min]), put(place, [9, -9])
    assert_same(signal.lfilter([1, 0, 0], 1, x, zi=state, dtype="int64")[0], fetch(x))


@pytest.mark.parametrize("size", [9, 45, 113, 301])
def test_sums_in_double_round_a_16_bit_image_once(place, size):
    image = np.random.default_rng(1).integers(0, 1 << 16, (330, 350), "uint16")
    kernel = np.random.default_rng(2).random((min(size, 31),) * 2) / min(size, 31) ** 2 * 3.5
    for name, argument in [
        ("uniform_filter", size),
        ("gaussian_filter", size / 8),
        ("convolve", kernel),
    ]:
        found = fetch(getattr(ndimage, name)(put(place, image), argument))
        exact = getattr(scipy.ndimage, name)(image.astype(float), argument).clip(0, 65535)
        assert found.dtype == "uint16"
        # Few taps are summed in single precision.
        assert abs(found - exact).max() < 0.5 + (0.1 if size < 100 else 1e-8)
