"""What the rank filters do beyond SciPy's: types, NaNs, limits and outputs."""

import numpy as np
import pytest
import scipy.ndimage
import torch
from common import assert_same, fetch, noise, put

from firnace import ndimage, signal

LINE, SPIKE = np.array([5, 1, 4, 2, 8, 3]), np.array([0, 0, 9, 0, 0])
TYPES = [
    "bool",
    "float16",
    "float32",
    "float64",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
]


@pytest.mark.parametrize(
    ("call", "x", "expected"),
    [
        (lambda x: ndimage.median_filter(x, 4), LINE, [5, 5, 4, 4, 4, 3]),
        (lambda x: ndimage.median_filter(x, 4, origin=-1), LINE, [5, 4, 4, 4, 3, 8]),
        (lambda x: ndimage.rank_filter(x, -2, 3), LINE, [5, 4, 2, 4, 3, 3]),
        (lambda x: ndimage.percentile_filter(x, 30, 5), LINE, [1, 2, 2, 2, 3, 3]),
        (lambda x: ndimage.grey_dilation(x, footprint=[1, 1, 0]), SPIKE, [0, 9, 9, 0, 0]),
        (lambda x: ndimage.grey_dilation(x, 2), SPIKE, [0, 9, 9, 0, 0]),
        (lambda x: ndimage.maximum_filter(x, footprint=[1, 1, 0]), SPIKE, [0, 0, 9, 9, 0]),
        (lambda x: ndimage.maximum_filter1d(x, 2), SPIKE, [0, 0, 9, 9, 0]),
        (lambda x: ndimage.minimum_filter1d(x, 10**7), LINE, [1] * 6),
        (lambda x: ndimage.median_filter(x, 9, mode="wrap"), [3, 1, 2], [2, 2, 2]),
        (lambda x: ndimage.median_filter(x, 9, mode="constant", cval=7), [3, 1, 2], [7, 7, 7]),
        (ndimage.binary_erosion, [True] * 4, [False, True, True, False]),
        (lambda x: ndimage.binary_dilation(x, iterations=10**12), SPIKE, [True] * 5),
        (signal.medfilt, LINE, [1, 4, 2, 4, 3, 3]),
        (lambda x: signal.medfilt2d(x, (1, 3)), LINE[None], [[1, 4, 2, 4, 3, 3]]),
        (lambda x: signal.order_filter(x, [1, 0, 1], 1), LINE, [1, 5, 2, 8, 3, 8]),
    ],
)
def test_small_inputs_give_scipys_results(place, call, x, expected):
    assert_same(call(put(place, x)), expected, place)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_is_exact_to_the_ends_of_its_range(place, dtype):
    if "int" in dtype:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, high - 1, high]
    else:
        values = [False, False, True, True] if dtype == "bool" else [-np.inf, -1e-7, 3, np.inf]
    values, order = np.array(values, dtype), noise((9, 11), "uint8") % 4
    for name, size in [
        ("median_filter", 3),
        ("median_filter", 4),
        ("maximum_filter", 2),
        ("minimum_filter", 3),
    ]:
        found = getattr(ndimage, name)(
            put(place, values[order]), size, mode="constant", cval=values[2]
        )
        expected = values[getattr(scipy.ndimage, name)(order, size, mode="constant", cval=2)]
        assert fetch(found).dtype == dtype
        np.testing.assert_array_equal(fetch(found), expected)


def test_bfloat16_has_a_median_and_a_constant():
    x = torch.tensor([3, -1, 2], dtype=torch.bfloat16)
    found = ndimage.median_filter(x, 3, mode="constant", cval=0.1)
    assert torch.equal(found, torch.tensor([0.1, 2, 0.1], dtype=torch.bfloat16))


@pytest.mark.parametrize("size", [3, 4, 9])
def test_a_nan_spoils_its_windows_or_is_left_out(place, size):
    x = noise((20, 30), "float32")
    x[noise(x.shape, seed=1) > 2], x[:10, :10] = np.nan, np.nan
    is_spoiled = scipy.ndimage.maximum_filter(np.isnan(x), size)

    def of_numbers(pick):
        return lambda window: (
            pick(np.sort(window[~np.isnan(window)])) if (~np.isnan(window)).any() else np.nan
        )

    picks = {
        "median_filter": lambda v: v[len(v) // 2],
        "minimum_filter": min,
        "maximum_filter": max,
    }
    for name, pick in picks.items():
        expected = scipy.ndimage.generic_filter(x, of_numbers(pick), size)
        function = getattr(ndimage, name)
        np.testing.assert_array_equal(
            fetch(function(put(place, x), size, nan_policy="omit")), expected
        )
        np.testing.assert_array_equal(
            fetch(function(put(place, x), size)), np.where(is_spoiled, np.nan, expected)
        )


def test_the_output_has_any_type_and_may_be_the_input(place):
    x = put(place, np.array([-100, 100, 0], "int8"))
    assert_same(
        ndimage.morphological_gradient(x, 3, dtype="int16"), np.array([200, 200, 100], "int16")
    )
    assert_same(ndimage.minimum_filter(x, 1, dtype="uint8"), np.array([0, 100, 0], "uint8"))
    assert_same(
        ndimage.median_filter(x, 3, None, "float32", "constant", 0.5),
        np.array([0.5, 0, 0.5], "float32"),
    )
    assert ndimage.maximum_filter(x, 3, output=x) is x
    assert_same(x, np.array([100, 100, 100], "int8"))
    wide = put(place, np.array([1, 60_000, 2], "uint16"))
    assert_same(ndimage.white_tophat(wide, 3), np.array([0, 59_998, 0], "uint16"))


@pytest.mark.parametrize("name", ["grey_erosion", "grey_dilation", "grey_opening", "black_tophat"])
def test_a_structure_of_one_height_is_flat(place, name):
    x = np.round(8 * noise((9, 8)))
    keywords = {"structure": np.full((3, 2), 2.0), "mode": "constant", "cval": 1.0}
    found = getattr(ndimage, name)(put(place, x), **keywords)
    assert_same(found, getattr(scipy.ndimage, name)(x, **keywords), place)


def test_a_footprint_and_a_mask_may_lie_beside_the_samples(place):
    x, footprint, mask = noise((9, 8)), noise((3, 4), "uint8") > 1, noise((9, 8), seed=2) > -1
    found = ndimage.grey_closing(put(place, x), footprint=put(place, footprint))
    assert_same(found, scipy.ndimage.grey_closing(x, footprint=footprint), place)
    found = ndimage.binary_dilation(put(place, x > 1), iterations=0, mask=put(place, mask))
    assert_same(found, scipy.ndimage.binary_dilation(x > 1, iterations=0, mask=mask), place)


def test_the_compiler_keeps_a_median_in_its_graph():
    x, cross = torch.from_numpy(noise((9, 8))), np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]])

    def clean(x):
        return ndimage.grey_opening(ndimage.median_filter(x, 3), footprint=cross)

    assert torch.equal(torch.compile(clean, backend="aot_eager", fullgraph=True)(x), clean(x))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ndimage.median_filter(x, 10**6), ValueError, "limit of 65025"),
        (lambda x: ndimage.median_filter(x, 10**30), ValueError, "limit"),
        (lambda x: ndimage.maximum_filter(x, 1 << 27), ValueError, "limit"),
        (lambda x: ndimage.minimum_filter(x, footprint=np.arange(70_000)), ValueError, "limit"),
        (lambda x: ndimage.median_filter(x, 3, nan_policy="skip"), ValueError, "nan_policy"),
        (lambda x: ndimage.median_filter(x, 3, method="fft"), ValueError, "method"),
        (lambda x: ndimage.median_filter(x, 3, mode="constant", cval=np.nan), ValueError, "NaN"),
        (lambda x: ndimage.rank_filter(x, 3, 3), RuntimeError, "no index 3"),
        (lambda x: ndimage.median_filter(1j * x, 3), TypeError, "no order"),
        (
            lambda x: ndimage.median_filter(torch.ones(3, requires_grad=True), 3),
            NotImplementedError,
            "gradient",
        ),
    ],
)
def test_what_cannot_be_done_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(LINE)
