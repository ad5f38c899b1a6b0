"""Spectra, their inverse and the analytic signal, beside SciPy's."""

import pickle
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from common import assert_same, fetch, noise, place_of, put

import firnace
from firnace import signal

HANN = scipy.signal.windows.hann(24, sym=False)
CALLS = [
    ("welch", {}),
    ("welch", {"nperseg": 50, "nfft": 63, "detrend": "linear", "scaling": "spectrum", "fs": 8.0}),
    ("welch", {"window": HANN, "noverlap": -5, "return_onesided": False, "detrend": False}),
    ("welch", {"nperseg": 37, "average": "median"}),
    ("welch", {"nperseg": 64, "detrend": lambda frame: frame - frame[..., :1]}),
    ("periodogram", {}),
    ("periodogram", {"nfft": 111, "window": "hamming"}),
    ("periodogram", {"nfft": 512}),
    ("spectrogram", {"nperseg": 64, "fs": 3.0}),
    ("spectrogram", {"nperseg": 45, "mode": "magnitude", "detrend": "linear"}),
    ("spectrogram", {"nperseg": 16, "noverlap": 15, "nfft": 20, "mode": "complex"}),
    ("stft", {"nperseg": 64}),
    ("stft", {"nperseg": 33, "boundary": "even", "scaling": "psd", "fs": 5.0}),
    ("stft", {"nperseg": 40, "boundary": "odd", "padded": False, "detrend": "constant"}),
    ("stft", {"nperseg": 40, "boundary": "constant", "noverlap": 30}),
    ("stft", {"nperseg": 41, "boundary": None, "noverlap": -50, "nfft": 64}),
]


def assert_all_same(found, expected, place=None, tolerance=None):
    for ours, theirs in zip(found, expected, strict=True):
        # The tolerance then goes by the values, however small they are.
        scale = np.abs(theirs).max(initial=0) or 1
        assert place is None or place_of(ours) == place
        assert_same(
            (fetch(ours) / scale).astype(fetch(ours).dtype),
            (theirs / scale).astype(theirs.dtype),
            None,
            tolerance,
        )


@pytest.mark.filterwarnings("ignore:Input data is complex")
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int16", "int32"])
def test_each_function_gives_scipys_result(place, dtype):
    for number, (name, options) in enumerate(CALLS):
        shape, axis = [((300,), -1), ((2, 301, 3), 1), ((4, 300), -1), ((300, 5), 0)][number % 4]
        x = noise(shape, dtype, number)
        x = np.asfortranarray(x) if number % 3 == 0 else x
        expected = getattr(scipy.signal, name)(x, axis=axis, **options)
        found = getattr(signal, name)(put(place, x), axis=axis, **options)
        assert_all_same(found, expected, place)


def test_two_signals_are_padded_and_broadcast(place):
    x, y = noise((3, 1, 400), "float32"), noise((2, 400), "float32", 1)
    for name, other, options in [
        ("csd", y, {"nperseg": 64}),
        ("csd", y, {"nperseg": 31, "average": "median", "return_onesided": False}),
        ("csd", x[..., :350].astype(float), {"nperseg": 64}),
        ("coherence", y, {"nperseg": 32, "detrend": "linear"}),
    ]:
        found = getattr(signal, name)(put(place, x), put(place, other), **options)
        assert_all_same(found, getattr(scipy.signal, name)(x, other, **options), place, 2e-5)


def test_small_cases(place):
    x, flat = put(place, [1.0, 2, 3, 4, 0, 0, 1, 5]), {"window": "boxcar", "detrend": False}
    assert_same(signal.welch(x, nperseg=4, **flat)[1], [185 / 12, 59 / 6, 1.75], place)
    assert_same(signal.welch(x, nperseg=3, noverlap=0, **flat)[1], [26 / 3, 19 / 3], place)
    first, second = put(place, np.eye(4)[:2])
    assert_same(signal.csd(first, second, nperseg=4, **flat)[1], [0.25, -0.5j, -0.25], place)
    assert_same(signal.hilbert(put(place, [1.0, 2, 0, 0])), [1 - 1j, 2 + 0.5j, 1j, -0.5j], place)


def test_angles_are_scipys_up_to_whole_turns(place):
    x = noise(200)
    for mode in ("angle", "phase"):
        options = {"nperseg": 32, "mode": mode, "detrend": False}
        found = fetch(signal.spectrogram(put(place, x), **options)[2])
        expected = scipy.signal.spectrogram(x, **options)[2]
        np.testing.assert_allclose(np.exp(1j * found), np.exp(1j * expected), atol=1e-9)
        assert np.abs(found if mode == "angle" else np.diff(found, axis=0)).max() <= np.pi + 1e-9


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_hilbert(place, dtype):
    for shape, axis, size in [
        ((64,), -1, None),
        ((3, 101), -1, 128),
        ((77, 2), 0, 30),
        ((40_006,), 0, None),
    ]:
        x = noise(shape, dtype)
        assert_same(
            signal.hilbert(put(place, x), size, axis), scipy.signal.hilbert(x, size, axis), place
        )


def test_istft(place):
    for dtype, options in [
        ("float32", {"nperseg": 64}),
        ("float64", {"nperseg": 33, "noverlap": 30, "nfft": 40, "scaling": "psd"}),
        ("float64", {"nperseg": 16, "window": "boxcar", "noverlap": 0}),
    ]:
        spectra = scipy.signal.stft(noise((300, 2), dtype), axis=0, **options)[2]
        # Any spectra have an inverse, and these are no signal's.
        spectra = spectra + noise(spectra.shape, spectra.dtype)
        expected = scipy.signal.istft(spectra, freq_axis=0, **options)
        assert_all_same(signal.istft(put(place, spectra), freq_axis=0, **options), expected, place)
    with pytest.warns(UserWarning, match="NOLA"):
        signal.istft(put(place, np.ones((9, 500))), boundary=False)


@pytest.mark.parametrize("mode", ["onesided", "onesided2X", "twosided", "centered"])
def test_short_time_fft(place, mode):
    window = HANN * np.exp(1j * np.arange(24)) if mode == "twosided" else HANN
    settings = {"fft_mode": mode, "mfft": 24 + len(mode), "scale_to": "psd", "phase_shift": 3}
    ours, theirs = (
        module.ShortTimeFFT(window, 7, 10.0, **settings) for module in (signal, scipy.signal)
    )
    x, y = noise((2, 100), "float32"), noise((2, 100), "float32", 1)
    on = put(place, x)

    def in_double(method, *signals, **options):
        """SciPy pads and detrends in the samples' precision."""
        return method(*(part.astype(float) for part in signals), **options)

    for options in [
        {},
        {"padding": "odd", "k_offset": -9},
        {"padding": "even", "p0": 2, "p1": 15},
        {"padding": "edge"},
    ]:
        assert_same(ours.stft(on, **options), in_double(theirs.stft, x, **options), place)
    assert_same(
        ours.spectrogram(on, detr="linear"), in_double(theirs.spectrogram, x, detr="linear"), place
    )
    assert_same(ours.spectrogram(on, put(place, y)), in_double(theirs.spectrogram, x, y), place)
    back = fetch(ours.istft(ours.stft(on.T, axis=0), 10, 90, f_axis=0))
    np.testing.assert_allclose(back, x.T[10:90], atol=1e-12)
    assert fetch(ours.stft(on, dtype="complex64")).dtype == "complex64"
    assert type(pickle.loads(pickle.dumps(ours))) is signal.ShortTimeFFT


def test_bands_are_weighted_sums_of_bins(place):
    weights, x = np.triu(np.abs(noise((5, 33)))), noise((2, 500), "float32")
    for power, edge, pad in [
        (2, "constant", "constant"),
        (1, "mirror", "reflect"),
        (2, None, None),
    ]:
        bands = firnace.BandSpectrogram(weights, nperseg=40, hop=10, power=power, edge=edge)
        padded = np.pad(x, ((0, 0), (20, 20)), pad) if pad else x
        frames = np.lib.stride_tricks.sliding_window_view(padded, 40, -1)[:, ::10]
        bins = np.abs(np.fft.rfft(frames * scipy.signal.get_window("hann", 40), 64)) ** power
        expected = (bins @ weights.T).transpose(0, 2, 1).astype("float32")
        assert_same(pickle.loads(pickle.dumps(bands))(put(place, x)), expected, place)
    with pytest.raises(ValueError, match="33 bins"):
        firnace.BandSpectrogram(weights, nfft=128)(put(place, x))


def test_real_data_keeps_its_digits_and_its_gaps(place):
    x = (101_325 + noise(4096) / 16).astype("float32")
    exact = scipy.signal.welch(x.astype(float) - 101_325)[1]
    np.testing.assert_allclose(fetch(signal.welch(put(place, x))[1]), exact, rtol=1e-5)
    np.testing.assert_allclose(
        fetch(signal.hilbert(put(place, x))).imag,
        scipy.signal.hilbert(x.astype(float)).imag,
        atol=1e-6,
    )
    x = noise(4096, "float32")
    x[:1024], x[2000], x[3000] = 0, np.nan, 1e15
    found = fetch(signal.spectrogram(put(place, x), nperseg=128, detrend=False)[2])
    exact = scipy.signal.spectrogram(x.astype(float), nperseg=128, detrend=False)[2]
    np.testing.assert_array_equal(np.isnan(found), np.isnan(exact))
    assert not (np.abs(found - exact) > 1e-5 * exact.max(0)).any()


def test_welch_takes_no_memory_for_its_frames():
    x = noise(1 << 22, "float32")
    signal.welch(x[:512])
    tracemalloc.start()
    signal.welch(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.card)])
def test_gradients_in_the_samples(device):
    import torch

    transform = signal.ShortTimeFFT(
        HANN[::2].copy(), 5, 1.0, fft_mode="onesided2X", scale_to="psd", mfft=15
    )
    bands = firnace.BandSpectrogram(np.abs(noise((3, 5))), power=1, edge="mirror")
    calls = [
        lambda x: signal.stft(x, nperseg=8, axis=0)[2],
        lambda x: signal.stft(x, nperseg=7, noverlap=2, boundary="odd", padded=False, axis=0)[2],
        lambda x: signal.spectrogram(x, nperseg=9, nfft=10, axis=0)[2],
        lambda x: signal.spectrogram(x.T, nperseg=8, detrend="linear", mode="magnitude")[2],
        lambda x: signal.welch(x, nperseg=8, axis=0, detrend=False)[1],
        lambda x: signal.csd(x[:, 0], x[:, 1], nperseg=8)[1],
        lambda x: signal.istft(signal.stft(x.T, nperseg=8)[2] ** 2)[1],
        lambda x: transform.istft(transform.stft(x, axis=0) ** 2, f_axis=0),
        lambda x: bands(x, 0),
        lambda x: signal.hilbert(x, axis=0),
        lambda x: signal.hilbert(x.T, 30),
        lambda x: signal.hilbert(x.T, 8),
        lambda x: signal.stft(
            torch.complex(x[:, 0], x[:, 1]), window=HANN[:6] + 1j, nperseg=6, return_onesided=False
        )[2],
    ]
    x = torch.tensor(noise((21, 2)), device=device, requires_grad=True)
    for call in calls:
        assert_same(call(x), fetch(call(x.detach())))
        assert torch.autograd.gradcheck(call, x, fast_mode=True)
    assert torch.autograd.gradgradcheck(calls[0], x, fast_mode=True)


def test_a_compiled_function_may_take_spectra():
    import torch

    x = torch.tensor(noise(100))

    def loss(x):
        return signal.stft(2 * x, window=HANN, nperseg=24)[2].abs().sum()

    assert_same(torch.compile(loss, backend="aot_eager")(x), fetch(loss(x)))


@pytest.mark.parametrize("chunks", [(7, 2), (100, 1), (-1, -1)])
def test_dask_arrays_stay_lazy_and_give_the_same(chunks):
    import dask.array as da

    x = noise((301, 3))
    lazy, transform = (
        da.from_array(x, chunks),
        signal.ShortTimeFFT(HANN, 7, 1.0, fft_mode="centered"),
    )
    calls = [
        *(
            lambda x, name=name, options=options: getattr(signal, name)(x, axis=0, **options)[-1]
            for name, options in CALLS
        ),
        lambda x: signal.coherence(x, x[::-1], nperseg=32, axis=0)[1],
        lambda x: signal.hilbert(x, axis=0),
        lambda x: signal.istft(
            signal.stft(x, nperseg=20, noverlap=15, axis=0)[2], noverlap=15, freq_axis=0
        )[1],
        lambda x: transform.stft(x, padding="even", axis=0),
        lambda x: transform.stft(x, padding="odd", axis=0),
        lambda x: transform.istft(transform.stft(x, axis=0), 5, f_axis=0),
        lambda x: firnace.BandSpectrogram(np.ones((2, 9)), edge="mirror")(x, 0),
    ]
    for call in calls:
        found, expected = call(lazy), call(x)
        assert (type(found), found.shape, found.dtype) == (da.Array, expected.shape, expected.dtype)
        assert_same(found.compute(scheduler="sync"), expected)


def test_a_channelizer_takes_many_lines(place):
    x, channelizer = noise((3, 100, 2), "complex64"), firnace.Channelizer(noise(30), 6)
    expected = np.stack([[channelizer(line) for line in lines.T] for lines in x]).swapaxes(1, 2)
    assert_same(channelizer(put(place, x), 1), expected, place)


def test_bad_arguments_are_refused_at_once():
    x = np.ones(100)
    for call, error, words in [
        (lambda: signal.welch(x, nperseg=10, nfft=1 << 40), ValueError, "limit"),
        (lambda: signal.istft(np.ones((3, 3)), nperseg=1 << 40, nfft=1 << 40), ValueError, "limit"),
        (lambda: signal.hilbert(x, 1 << 40), ValueError, "limit"),
        (lambda: signal.stft(x, nperseg=10, noverlap=10), ValueError, "noverlap"),
        (lambda: signal.welch(x, nperseg=10, detrend="cubic"), ValueError, "detrend"),
        (lambda: signal.welch(x, nperseg=10, method="direct"), ValueError, "method"),
        (lambda: signal.stft(x, nperseg=10, dtype="float32"), TypeError, "complex"),
        (lambda: signal.welch(x, nperseg=10, dtype="int32"), TypeError, "floats"),
    ]:
        with pytest.raises(error, match=words):
            call()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        signal.welch(x), signal.stft(x), signal.spectrogram(x)
    # They point at the caller, or at PyTorch's wrapper once its compiler has run.
    assert [Path(one.filename).stem in ("test_spectra", "_compile") for one in caught] == [True] * 3
