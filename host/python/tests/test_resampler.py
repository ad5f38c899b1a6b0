"""The resampler for any ratio."""

import pickle

import dask.array as da
import numpy as np
import pytest
import torch
from common import assert_same, fetch, noise, place_of, put
from hypothesis import given
from hypothesis import strategies as st

from firnace import Plan, Resampler


def tones(times):
    return np.sin(np.multiply.outer(times, [0.05, 1.3]))


@pytest.mark.parametrize("ratio", [48_000 / 44_100, 0.5 + 1e-9, np.pi])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_tones_come_out_at_the_new_times(place, ratio, dtype):
    x = tones(np.arange(2205)).astype(dtype)
    for resampler in (Resampler(ratio), pickle.loads(pickle.dumps(Resampler(ratio)))):
        y = resampler(put(place, x), axis=0)
        assert (place_of(y), y.shape) == (place, (np.ceil(round(2205 * ratio, 7)), 2))
        inside = slice(400, -400)
        exact = tones(np.arange(y.shape[0]) / ratio).astype(dtype)
        assert_same(fetch(y)[inside], exact[inside], tolerance=2e-6)
        assert_same(resampler(put(place, x.T)), fetch(y).T, place)


@given(st.floats(0.01, 50), st.integers(0, 300))
def test_an_output_of_the_callers_has_the_librarys_length(ratio, samples):
    resampler, x = Resampler(ratio), noise(samples, "float32")
    y = resampler(x)
    assert abs(len(y) - samples * ratio) < 1
    assert_same(resampler(x, out=np.empty_like(y)), y)


def test_integers_are_rounded_and_an_edge_keeps_a_level(place):
    x = put(place, np.full(500, 30_000, "int16"))
    y = Resampler(1.1, edge="reflect", dtype="int16")(x)
    assert_same(y, np.full(550, 30_000, "int16"), place)


def test_a_stream_follows_its_ratio(place):
    stream = Resampler(1, limits=(0.8, 1.3)).stream(axis=0)
    stream.set_ratio(1.25)
    assert stream.delay == pytest.approx(1.25 * 120)
    x = put(place, tones(np.arange(3000)))
    first = fetch(stream.push(x[:1000]))
    assert len(first) == 1250 - 150
    stream.set_ratio(0.8, glide=499)
    rest = np.concatenate([fetch(stream.push(x[1000:])), fetch(stream.flush())])
    index = np.arange(len(first) + len(rest))
    steps = np.interp(index, [len(first) - 1, len(first) + 499], [0.8, 1.25])
    times = np.cumsum(steps) - steps
    assert 3000 - 1.25 <= times[-1] < 3000
    y = np.concatenate([first, rest])
    assert_same(y[200:-200], tones(times)[200:-200], tolerance=2e-6)


def test_a_stream_of_taps_tells_its_delay():
    assert Plan(np.hanning(41), down=4).stream().delay == 5
    assert Plan(np.hanning(41), mode="causal").stream().delay == 20
    assert Plan([1, 0.5, 0.2], mode="causal").stream().delay == 0


def test_what_it_cannot_do_is_refused():
    for ratio in (0, -1, np.nan, np.inf):
        with pytest.raises(ValueError, match="ratio"):
            Resampler(ratio)
    with pytest.raises(ValueError, match="limits"):
        Resampler(1, limits=(2, 3))
    with pytest.raises(ValueError, match="limits"):
        Resampler(1).stream().set_ratio(0.9)
    with pytest.raises(ValueError, match="glide"):
        Resampler(1).stream().set_ratio(1, -1)
    with pytest.raises(ValueError, match="variable resampler"):
        Plan([1.0]).stream().set_ratio(1)
    with pytest.raises(NotImplementedError, match="stream"):
        Resampler(1)(da.ones(10))
    with pytest.raises(NotImplementedError, match="gradient"):
        Resampler(1)(torch.ones(10, requires_grad=True))
