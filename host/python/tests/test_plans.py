"""Plans, channelizers and their streams."""

import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from common import assert_same, fetch, noise, place_of, put
from hypothesis import given
from hypothesis import strategies as st

from firnace import Channelizer, Plan

TAPS, SOS = noise(12, seed=1), scipy.signal.butter(4, 0.2, output="sos")
SHIFTED = np.exp(2j * np.pi * 0.1 * np.arange(90))[:, None]

# How to make a plan from taps in some library, and what it gives along axis 0.
PLANS = {
    "same": (Plan, lambda x: scipy.signal.convolve(x, TAPS[:, None], "same")),
    "centered": (
        lambda taps: Plan(taps, mode="centered", origin=2, edge="mirror", correlate=True),
        lambda x: scipy.ndimage.correlate1d(x, TAPS, 0, mode="mirror", origin=2),
    ),
    "rate": (
        lambda taps: Plan(taps, mode="full", up=3, down=2, cval=1),
        lambda x: scipy.signal.upfirdn(TAPS, x, 3, 2, 0, cval=1),
    ),
    "shift": (
        lambda taps: Plan(taps, mode="causal", shift=0.1, down=4),
        lambda x: scipy.signal.lfilter(TAPS, 1, x * SHIFTED, 0)[::4],
    ),
    "sections": (lambda _: Plan.sections(SOS), lambda x: scipy.signal.sosfilt(SOS, x, 0)),
}
CUTS = st.lists(st.integers(0, 90), max_size=5).map(sorted)


@pytest.mark.parametrize("name", PLANS)
def test_a_plan_and_its_pickle_filter_as_scipy_does(place, name):
    (make, scipys), x = PLANS[name], noise((90, 3))
    for plan in (make(TAPS), make(put(place, TAPS))):
        assert_same(plan(put(place, x), 0), scipys(x), place)
        assert_same(pickle.loads(pickle.dumps(plan))(put(place, x.T)), scipys(x).T, place)


@pytest.mark.parametrize(
    "plan",
    [
        Plan(TAPS, cval=1j, dtype="complex64", method="fft", device="cpu"),
        Plan.sections(SOS, down=2, shift=0.1),
        Channelizer(TAPS, 4, down=3, mode="full"),
    ],
)
def test_a_pickle_keeps_every_setting_under_public_names(plan):
    saved = pickle.dumps(plan)
    assert b"firnace._" not in saved
    np.testing.assert_array_equal(pickle.loads(saved)(noise(50)), plan(noise(50)), strict=True)


def streamed(stream, place, x, cuts):
    pieces = [stream.push(put(place, chunk)) for chunk in np.split(x, cuts)] + [stream.flush()]
    assert {place_of(piece) for piece in pieces} == {place}
    return np.concatenate([fetch(piece) for piece in pieces])


@pytest.mark.parametrize("name", PLANS)
@given(cuts=CUTS, are_taps_beside=st.booleans())
def test_any_chunks_give_the_whole_signals_result(place, name, cuts, are_taps_beside):
    (make, scipys), x = PLANS[name], noise((90, 3))
    stream = make(put(place, TAPS) if are_taps_beside else TAPS).stream(0)
    for signal in (x, 2 * x):
        assert_same(streamed(stream, place, signal, cuts), scipys(signal))


def test_the_result_has_the_samples_precision(place):
    for stored, taps, result in [
        ("int16", TAPS, "float32"),
        ("float32", TAPS * 1j, "complex64"),
        ("int32", TAPS.astype("float32"), "float64"),
    ]:
        x = noise(50, stored)
        expected = np.convolve(x.astype(float), taps).astype(result)
        assert_same(Plan(taps, mode="full")(put(place, x)), expected, place)
        assert_same(streamed(Plan(taps, mode="full").stream(), place, x, [20]), expected)
    halves = Plan([0.5], dtype="int16").stream()
    assert_same(streamed(halves, place, np.array([1, 3, 1e6]), [1]), np.int16([0, 2, 32767]))


def test_bands_come_in_the_order_of_an_fft(place):
    x, prototype = 1j ** np.arange(12), np.arange(1, 9)
    expected = np.array([[1, 3 + 2j, -4 + 4j], [1, 15, 36], [1, 3 - 2j, -4 - 4j], [1, 3, -4]]).T
    assert_same(Channelizer(put(place, prototype), 4)(put(place, x)), expected, place)
    assert_same(streamed(Channelizer(prototype, 4).stream(), place, x, [1, 1, 7]), expected)
    oversampled = Channelizer(prototype, 4, down=2, shift=-0.25)
    assert_same(oversampled(put(place, x))[:, 0], [1 + 0j, 6, 15, 28, 36, 36], place)


def test_explain_names_the_device_and_the_method(place):
    x = put(place, noise(4096, "float32"))
    is_on_card = place in ("cupy", "torch-cuda")
    for method in ("direct", "fft"):
        plan = Plan(put(place, TAPS), method=method, device=None if is_on_card else "cpu")
        for words in (plan.explain(x), plan.stream().explain(x)):
            assert f", {method}, " in words
            assert words.startswith("cpu") != is_on_card
    assert Channelizer(TAPS, 4).explain(x).startswith("cpu") != is_on_card


def test_the_manuals_example_runs():
    manual = (Path(__file__).resolve().parents[3] / "docs/python.md").read_text()
    (example,) = re.findall(r"```python\n(import numpy.*?)```", manual, re.DOTALL)
    subprocess.run([sys.executable, "-c", example], check=True)


def test_taps_on_the_host_are_copied():
    taps = np.array([1.0, 10.0])
    plan = Plan(taps, mode="full")
    taps[1] = 0
    assert_same(plan([1.0]), [1.0, 10])


def test_a_refused_chunk_leaves_the_stream_as_it_was():
    stream = Plan([1, 10], mode="causal").stream()
    with pytest.raises(ValueError, match="first chunk"):
        stream.flush()
    stream.explain(np.ones(3, "float32"))
    stream.push([1.0])
    with pytest.raises(TypeError, match="copied"):
        copy.copy(stream)
    for other in (np.ones((2, 3)), np.ones(3, "float32")):
        with pytest.raises(ValueError, match="first chunk"):
            stream.push(other)
    assert_same(stream.push([2.0]), [12.0])


@pytest.mark.parametrize(
    ("words", "make"),
    [
        ("must be a row", lambda: Plan([[1]])),
        ("'middle'", lambda: Plan([1], mode="middle")),
        ("origin 3", lambda: Plan([1, 2], mode="centered", origin=3)),
        ("origin is for", lambda: Plan([1, 2, 3], origin=1)),
        ("down is 0", lambda: Plan([1], down=0)),
        ("a0", lambda: Plan.sections([1, 0, 0, 2, 0, 0])),
        ("real taps", lambda: Channelizer([1j], 2)),
        ("2 axes", lambda: Channelizer([1], 2).stream().push(np.ones((2, 2)))),
        ("Wrap", lambda: Plan([1, 2], edge="wrap").stream().push([1.0])),
    ],
)
def test_bad_settings_are_refused(words, make):
    with pytest.raises(ValueError, match=words):
        make()
