"""Dask arrays. test_properties.py has every function under any chunking."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.signal
from common import assert_same, noise
from distributed import Client, LocalCluster

import firnace
from firnace import ndimage, signal

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/recording.py"
SOS = scipy.signal.butter(5, [300, 6000], "bandpass", fs=30_000, output="sos")


def test_chunks_may_be_shorter_than_the_filter():
    found = ndimage.convolve1d(da.arange(1, 8, chunks=2), 10 ** np.arange(7))
    expected = [3211234, 2112345, 1123456, 1234567, 2345677, 3456776, 4567765]
    assert_same(found.compute(), expected)


LONG_CALLS = [
    lambda x: signal.sosfilt(SOS, x, 0),
    lambda x: signal.sosfiltfilt(SOS, x, 0),
    lambda x: signal.filtfilt(*scipy.signal.butter(3, 0.05), x, 0, "even", 500),
    lambda x: signal.decimate(x, 7, axis=0),
    lambda x: signal.resample_poly(x, 160, 147, padtype="wrap"),
    lambda x: signal.upfirdn(noise(3), x, 10, 4, 0),
    lambda x: signal.fftconvolve(noise((301, 1)), x, "valid"),
    lambda x: signal.correlate(noise((301, 2)), x),
    lambda x: signal.lfilter(noise(9), 1, x, 0, np.ones((8, 1)))[0],
    lambda x: ndimage.gaussian_filter(x, 30, mode="wrap"),
    lambda x: firnace.Plan(noise(40), mode="valid", down=3)(x, 0),
]


@pytest.mark.parametrize("call", LONG_CALLS)
def test_a_long_signal_stays_in_chunks_and_is_not_read_early(call):
    x, reads = noise((20_011, 3)) + 100, []

    def watched(chunk):
        reads.append(chunk.shape)
        return chunk

    lazy = call(da.from_array(x, (3001, 3)).map_blocks(watched, meta=x[:0]))
    assert not reads
    assert lazy.numblocks[0] > 5
    assert_same(lazy.compute(), call(x))
    assert [block.compute().shape[0] for block in lazy.blocks] == list(lazy.chunks[0])


def test_a_recursion_passes_its_state_from_chunk_to_chunk():
    x, slow = noise((3, 20_000)), scipy.signal.butter(2, 1e-3, "high", output="sos")
    lazy, zi = da.from_array(x, (2, 3001)), noise((1, 3, 2))
    assert_same(signal.lfilter([1], [1, -1], lazy).compute(), x.cumsum(1))
    for name in ("sosfilt", "sosfiltfilt"):
        found = getattr(signal, name)(slow, lazy)
        assert found.chunks == lazy.chunks
        assert_same(found.compute(), getattr(scipy.signal, name)(slow, x), tolerance=1e-10)
    found = dask.compute(*signal.sosfilt(slow, lazy, zi=zi))
    for part, expected in zip(found, scipy.signal.sosfilt(slow, x, zi=zi), strict=True):
        assert_same(part, expected)


@pytest.mark.parametrize("down", [1, 3])
def test_zero_phase_of_a_quick_filter_reads_only_a_chunks_neighbours(down):
    x, reads = noise(40_100), []
    x[20_100] = 1e37

    def watched(chunk):
        reads.append(len(chunk))
        return chunk

    def call(x):
        return signal.decimate(x, down, 2) if down > 1 else signal.sosfiltfilt(sos, x)

    sos = scipy.signal.butter(4, 0.1, output="sos")
    lazy = call(da.from_array(x, 5000).map_blocks(watched, meta=x[:0]))
    assert lazy.numblocks == (9,)
    lazy.blocks[2].compute()
    assert len(reads) <= 4
    np.testing.assert_allclose(lazy.compute(), call(x), rtol=1e-9, atol=1e-12)


def test_a_lazy_recursion_has_a_filter_for_each_line_and_recovers_from_a_nan():
    x, a = noise((2, 3, 400)), [[1, -0.1 * row, 0, 0.1] for row in (1, 2, 3)]
    x[1, 1, 95] = np.nan
    for order in (2, 4):
        lazy = signal.lfilter([1], np.array(a)[:, :order], da.from_array(x, (1, 2, 100)))
        lazy, whole = lazy.compute(), signal.lfilter([1], np.array(a)[:, :order], x)
        assert np.isnan(lazy[1, 1, 95:101]).all()
        assert np.isfinite(whole[1, 1, 300:]).all()
        assert_same(lazy[np.isfinite(whole)], whole[np.isfinite(whole)])


def test_empty_chunks_do_not_reach_dasks_own_arithmetic():
    x, window = noise((2, 1)), np.array([0.5])
    lazy = signal.resample_poly(da.from_array(x, ((0, 2), 1)), 1, 2, padtype="minimum")
    assert_same(lazy.compute(), scipy.signal.resample_poly(x, 1, 2, padtype="minimum"))
    lazy = signal.resample_poly(x, 2, 1, window=da.from_array(window, ((0, 1),)))
    assert_same(lazy.compute(), scipy.signal.resample_poly(x, 2, 1, window=window))


def test_other_settings_give_other_keys():
    x = da.arange(50.0, chunks=10)
    lazy = [signal.convolve(x, h, mode) for h in ([1, 2], [2, 1]) for mode in ("same", "valid")]
    assert len({array.name for array in lazy}) == 4


def test_what_cannot_be_cut_is_refused():
    x = da.arange(50.0, chunks=10)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        signal.convolve(x[x > 3], [1])
    with pytest.raises(NotImplementedError, match="stream"):
        firnace.Plan([1], shift=0.1)(x)


@pytest.mark.parametrize("cards", [[], pytest.param(["--cards", "0", "0"], marks=pytest.mark.card)])
def test_two_workers_filter_a_recording_larger_than_their_memory(tmp_path, cards):
    # CUDA's own libraries take some of a worker's memory, and Dask imports CuPy wherever it is.
    limit, channels = (900 if cards or find_spec("cupy") else 400) << 20, 16
    given, written = tmp_path / "in.i16", tmp_path / "out.i16"
    random = np.random.default_rng(0)
    try:
        with given.open("wb") as file:
            while file.tell() <= 2 * limit:
                (np.frombuffer(random.bytes(1 << 24), np.int16) >> 4).tofile(file)
        options = ["--channels", str(channels), "--rate", "30000", "--memory-limit", str(limit)]
        subprocess.run([sys.executable, EXAMPLE, given, written, *options, *cards], check=True)

        x, y = (np.memmap(path, np.int16, "r").reshape(-1, channels) for path in (given, written))
        assert 2 * len(y) == len(x)
        # Both ends, and pieces that are each longer than a chunk, so that they hold a border.
        length, margin = 200_000, 4000
        for first in np.linspace(0, len(x) - length, 7).astype(int) // 2 * 2:
            spikes = scipy.signal.sosfiltfilt(SOS, x[first : first + length], 0)
            errors = scipy.signal.resample_poly(spikes, 1, 2) - y[first // 2 :][: length // 2]
            inside = slice(margin if first else 0, -margin if first + length < len(x) else None)
            assert np.abs(errors[inside]).max() < 0.51
    finally:
        given.unlink(missing_ok=True)
        written.unlink(missing_ok=True)


@pytest.mark.card
def test_a_worker_uses_the_card_that_it_is_given():
    def lazy(tap):
        return signal.convolve(da.ones(100, chunks=50), [1, tap], "valid", device="cuda")

    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        seeing, blind = client.nthreads()
        client.run(os.putenv, "CUDA_VISIBLE_DEVICES", "", workers=[blind])
        with pytest.raises(RuntimeError, match="no CUDA device"):
            client.compute(lazy(1), workers=[blind]).result()
        assert_same(client.compute(lazy(2), workers=[seeing]).result(), np.full(99, 3.0))


@pytest.mark.filterwarnings("error")
def test_integer_results_stay_lazy_and_give_no_warning():
    x = np.arange(40) ** 2
    for call in (
        lambda x: signal.lfilter([1, 2], 1, x, zi=[3], dtype="int64")[0],
        lambda x: signal.lfilter([1, 2.5], 1, x, zi=[3.0], dtype="int64")[0],
        lambda x: signal.resample_poly(x, 2, 1, padtype="median", dtype="int64"),
    ):
        assert_same(call(da.from_array(x, 10)).compute(), call(x))


def test_one_tap_has_an_empty_state():
    y, zf = signal.lfilter([2.0], [1.0], da.ones((10, 2), chunks=5), 0, np.zeros((0, 2)))
    assert_same(y.compute(), np.full((10, 2), 2.0))
    assert zf.compute().shape == (0, 2)
