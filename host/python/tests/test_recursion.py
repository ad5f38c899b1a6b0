"""Recursive filters: their state, their streams, a filter for each line, and gradients."""

import copy
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch
from common import assert_same, fetch, noise, put

import firnace
from firnace import signal

SOS = scipy.signal.butter(3, 0.2, output="sos")
POLYNOMIALS = [
    ([1.0, 2], [2.0, -1]),
    scipy.signal.butter(4, 0.3),
    ([1.0, 0, 0, 0, -1], [1.0, -1]),
    ([1j, 0.5], [1, 0, 0, 0.5j]),
]


def assert_both(found, expected, place=None):
    for part, right in zip(found, expected, strict=True):
        assert_same(part, right, place)


def test_known_states(place):
    found = signal.sosfilt([[0.5, 0, 0, 1, -0.5, 0]], put(place, [8.0] * 4), zi=[[4, 0]])
    assert_both(found, ([8.0] * 4, [[4.0, 0]]), place)
    found = signal.lfilter([1, 2], [2, -1], put(place, [1.0, 0, 3]), zi=put(place, [5]))
    assert_both(found, ([5.5, 3.75, 3.375], [4.6875]), place)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("samples", [1, 3, 50])
def test_zi_and_zf_are_scipys(place, axis, samples):
    def shape(length):
        return (*(2, 3)[:axis], length, *(2, 3)[axis:])

    x = noise(shape(samples))
    for stored in (x, np.asfortranarray(x)):
        zi = noise((2, *shape(2)), seed=2)
        given = put(place, zi)
        found = signal.sosfilt(SOS, put(place, stored), axis, given)
        assert_both(found, scipy.signal.sosfilt(SOS, x, axis, zi), place)
        assert_same(given, zi)
        for b, a in POLYNOMIALS:
            zi = noise(shape(max(len(b), len(a)) - 1), seed=2)
            found = signal.lfilter(b, a, put(place, stored), axis, zi)
            assert_both(found, scipy.signal.lfilter(b, a, x, axis, zi), place)


def test_a_nan_stays_only_with_zi(place):
    x = np.ones(500)
    x[9] = np.nan
    assert np.isfinite(fetch(signal.sosfilt(SOS, put(place, x)))[300:]).all()
    y, zf = signal.sosfilt(SOS, put(place, x), zi=np.zeros((2, 2)))
    assert np.isnan(fetch(y)[9:]).all()
    assert np.isnan(fetch(zf)).all()


@pytest.mark.parametrize("stored", ["int16", "float16", "float32", "complex64"])
def test_narrow_samples_under_double_sections(place, stored):
    x = (100 * noise(300)).astype(stored)
    for name in ("sosfilt", "sosfiltfilt"):
        expected = getattr(scipy.signal, name)(SOS, x.astype(np.result_type(x, float)))
        assert_same(getattr(signal, name)(SOS, put(place, x)), expected, place)


def test_single_precision_keeps_its_digits_under_slow_poles(place):
    x = noise(200_000).astype("float32")
    for kind in ("low", "high"):
        sos = scipy.signal.butter(4, 1, kind, fs=30_000, output="sos")
        exact = scipy.signal.sosfilt(sos.astype(np.longdouble), x)
        errors = [
            np.linalg.norm(fetch(y) - exact) / np.linalg.norm(exact)
            for y in (
                signal.sosfilt(sos, put(place, x), dtype="float32"),
                signal.sosfilt(sos, put(place, x)),
                scipy.signal.sosfilt(sos, x),
            )
        ]
        assert errors[0] < 1e-7
        assert errors[1] <= errors[2]


def test_polynomials_of_a_narrow_band_are_as_near_to_their_sections_as_scipys(place):
    x, design = noise(20_000), (5, [0.5, 45], "band")
    b, a = scipy.signal.butter(*design, fs=500)
    right = scipy.signal.sosfiltfilt(scipy.signal.butter(*design, fs=500, output="sos"), x)
    found = fetch(signal.filtfilt(b, a, put(place, x)))
    assert np.linalg.norm(found - right) < 0.005 * np.linalg.norm(right)


@pytest.mark.parametrize("lines", [(3,), (2, 1), (2, 3)])
def test_each_line_can_have_its_own_filter(place, lines):
    x = noise((2, 60, 3))
    cutoffs = np.linspace(0.1, 0.8, np.prod(lines)).reshape(lines)
    each = np.broadcast_to(cutoffs, (2, 3))
    for output, names in (("sos", ("sosfilt", "sosfiltfilt")), ("ba", ("lfilter", "filtfilt"))):

        def design(cutoff, output=output):
            return np.array(scipy.signal.butter(3, cutoff, output=output), ndmin=2)

        rows = np.array([design(cutoff) for cutoff in cutoffs.flat]).reshape(*lines, 2, -1)
        given = [rows] if output == "sos" else np.moveaxis(rows, -2, 0)
        for name in names:
            found = fetch(getattr(signal, name)(*given, put(place, x), 1))
            for first, last in np.ndindex(2, 3):
                own = design(each[first, last])
                own = [own] if output == "sos" else own
                assert_same(
                    found[first, :, last], getattr(scipy.signal, name)(*own, x[first, :, last])
                )


def test_a_filter_that_is_not_finite_spoils_only_its_own_line(place):
    a, x = np.array([[1, np.nan], [1, -0.5]]), put(place, np.ones((2, 2)))
    y, zf = signal.lfilter([1], a, x, zi=np.zeros((2, 1)))
    assert_both((y, zf), ([[np.nan] * 2, [1, 1.5]], [[np.nan], [0.75]]))


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))]
)
def test_a_stream_can_be_copied_in_the_middle_of_a_signal(place, duplicate):
    x = noise((200, 2)) + 5
    x[70, 0] = np.nan
    plan = firnace.Plan.sections(SOS, edge="nearest", down=3)
    stream = duplicate(plan.stream(0))
    first = fetch(stream.push(put(place, x[:77])))
    for going_on in (duplicate(stream), stream):
        assert_same(np.concatenate([first, fetch(going_on.push(put(place, x[77:])))]), plan(x, 0))
    zi = scipy.signal.sosfilt_zi(SOS) * x[0, 1]
    assert_same(plan(x[:, 1]), scipy.signal.sosfilt(SOS, x[:, 1], zi=zi)[0][::3])


def test_a_stream_of_the_first_format_still_loads():
    stream = firnace.Plan.sections([[1.0, 0, 0, 1, -0.5, 0]], down=2).stream()
    stream.__setstate__({"version": 1, "chunk": np.empty(0), "pushed": 3, "state": [4.0, 0, 0]})
    assert stream.push(np.zeros(4)).tolist() == [2, 0.5]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.card)])
def leaf(request):
    return lambda values: torch.tensor(np.array(values), device=request.param, requires_grad=True)


def test_known_gradients(leaf):
    x, a = leaf([1.0, 1, 1]), leaf([1, -0.5])
    signal.lfilter([1], a, x).sum().backward()
    assert (x.grad.tolist(), a.grad[1].item()) == ([1.75, 1.5, 1], pytest.approx(-3))


X, ROWS = noise((2, 7)), [[1, -0.3, 0.2, 0.1], [2, 0.5, 0.1, -0.2]]
GRADIENTS = {
    "lfilter": (signal.lfilter, [0.5, 0.2], ROWS[1], X),
    "complex": (signal.lfilter, [0.5j, 0.2], [1, 0.3j], X + 1j),
    "rows": (lambda b, a, x: signal.lfilter(b, a, x, 0), [0.5, 0.2], ROWS, X.T),
    "taps": (lambda b, a, x, zi: signal.lfilter(b, a, x, 0, zi), [0.5, 0.2], [2.0], X, X[:1]),
    "zi": (lambda b, a, x, zi: signal.lfilter(b, a, x, -1, zi), [0.5], ROWS[1], X, X[:, :3]),
    "short": (lambda b, a, x, zi: signal.lfilter(b, a, x, -1, zi), [0.5], ROWS, X[:, :2], X[:, :3]),
    "samples": (lambda x: signal.sosfilt(SOS, x, 0), X),
    "sections": (lambda sos, x, zi: signal.sosfilt(sos, x, zi=zi), SOS, X, noise((2, 2, 2))),
    "filtfilt": (lambda b, a, x: signal.filtfilt(b, a, x, padlen=3), [0.5, 0.2], ROWS[1], X),
    "taps both ways": (lambda b, x: signal.filtfilt(b, 1, x), [0.5, 0.2], X),
    "sosfiltfilt": (signal.sosfiltfilt, scipy.signal.butter(4, 0.4, output="sos"), noise(16)),
    "decimate": (lambda x: signal.decimate(x, 2, 2), noise(11)),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(leaf, name):
    function, *values = GRADIENTS[name]
    tensors = [leaf(value) for value in values]
    found, expected = function(*tensors), function(*map(np.array, values))
    assert_both(*((found, expected) if type(found) is tuple else ([found], [expected])))
    assert torch.autograd.gradcheck(function, tensors, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, tensors, fast_mode=True)


def test_a_state_passes_through_a_compiled_graph():
    x, zi = torch.from_numpy(X), torch.from_numpy(noise((2, 2, 2)))
    compiled = torch.compile(
        lambda x, zi: signal.sosfilt(SOS, x, zi=zi), fullgraph=True, backend="aot_eager"
    )
    assert_both(compiled(x, zi), scipy.signal.sosfilt(SOS, X, zi=zi.numpy()))


@pytest.mark.parametrize("has_card", [False, pytest.param(True, marks=pytest.mark.card)])
def test_the_example_fits_a_biquad(has_card, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_card)
    example = Path(__file__).resolve().parents[3] / "examples/fit_biquad.py"
    runpy.run_path(str(example), run_name="__main__")
    assert "1.000 -1.300 0.800" in capsys.readouterr().out


@pytest.mark.parametrize("function", [signal.sosfilt, signal.sosfiltfilt])
def test_trained_sections_are_evaluated_and_none_are_refused(function):
    x = noise(50)
    assert_same(function(torch.from_numpy(3 * SOS), torch.from_numpy(x)), function(SOS, x))
    with pytest.raises(ValueError, match="rows of 6"):
        function(np.zeros((0, 6)), x)


def test_a_plan_refuses_a_filter_for_each_line():
    with pytest.raises(ValueError, match="one filter"):
        firnace.Plan.sections([SOS, SOS])
