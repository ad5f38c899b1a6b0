"""Arrays of JAX, xarray and DLPack, results in `out`, and files larger than memory."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.signal
import xarray
from calls import FAMILIES
from common import assert_same, fetch, noise, put
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import firnace
from firnace import _mapped, ndimage, signal
from firnace._spectral import forward

SOS = scipy.signal.butter(2, 0.3, output="sos")


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.card)])
def test_jax_is_answered_in_kind(platform):
    # JAX's threads would not survive the forks of other tests.
    program = f"""if True:
        import os
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax, numpy as np, scipy.signal, scipy.ndimage, firnace
        device = jax.devices("{platform}")[0]
        x = np.random.default_rng(0).standard_normal((30, 40), "float32")
        h = np.float32([1, 10])
        for call in (
            lambda root, x, h: root.signal.convolve(x[0], h),
            lambda root, x, h: root.signal.lfilter(h, np.float32([1, 0.5]), x, 0, x[:1])[1],
            lambda root, x, h: root.signal.stft(x, nperseg=8)[2],
            lambda root, x, h: root.ndimage.median_filter(x, 3),
            lambda root, x, h: root.ndimage.zoom(x, 2, order=1),
        ):
            found = call(firnace, jax.device_put(x, device), jax.device_put(h, device))
            assert isinstance(found, jax.Array) and found.device == device
            np.testing.assert_allclose(found, call(scipy, x, h), atol=1e-4)
        stream = firnace.Plan(jax.device_put(h, device), mode="causal").stream()
        found = stream.push(jax.device_put(h, device).astype("bfloat16"))
        assert found.device == device and found.tolist() == [1, 20]
    """
    subprocess.run([sys.executable, "-c", program], check=True)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_array_with_dlpack_is_read(place):
    found = signal.convolve(OnlyDLPack(put(place, [1.0, 2])), [1, 10])
    assert_same(found, [1.0, 12, 20])
    assert found.__dlpack_device__() == put(place, [1.0]).__dlpack_device__()


def test_an_array_on_another_kind_of_device_is_refused():
    elsewhere = OnlyDLPack(None)
    elsewhere.__dlpack_device__ = lambda: (10, 0)
    with pytest.raises(TypeError, match="CPU or a CUDA GPU"):
        signal.convolve(elsewhere, [1])


def test_a_lazy_array_inside_xarray_stays_lazy():
    lazy = xarray.DataArray(da.ones(100, chunks=10).map_blocks(pytest.fail, meta=np.ones(0)))
    assert isinstance(ndimage.gaussian_filter(lazy, 2), da.Array)
    assert isinstance(signal.detrend(lazy), da.Array)
    for call in (signal.find_peaks, lambda x: signal.filtfilt([1], [1], x, method="gust")):
        for x in (lazy, lazy.data):
            with pytest.raises(NotImplementedError, match="lazy array whole"):
                call(x)
    with pytest.raises(TypeError, match="lazy arrays whole"):
        signal.welch([lazy.data] * 2)
    assert_same(signal.convolve(xarray.DataArray([1.0, 2]), [1, 10]), [1.0, 12, 20], "numpy")


WITH_OUT = [
    lambda x, **out: signal.fftconvolve(x, noise((1, 5)), **out),
    lambda x, **out: signal.resample_poly(x, 3, 2, 1, **out),
    lambda x, **out: signal.resample_poly(x, 3, 2, 1, padtype="mean", **out),
    lambda x, **out: signal.upfirdn([1.0, 2], x, 2, mode="smooth", **out),
    lambda x, **out: signal.decimate(x, 2, **out),
    lambda x, **out: signal.sosfilt(SOS, x, **out),
    lambda x, **out: signal.lfilter([1.0, 2], [1, 0.5], x, zi=np.ones((3, 1)), **out)[0],
    lambda x, **out: signal.filtfilt([1.0, 2], 1, x, **out),
    lambda x, **out: signal.medfilt(x, 3, **out),
    lambda x, **out: signal.savgol_filter(x, 7, 2, **out),
    lambda x, **out: signal.detrend(x, **out),
    lambda x, **out: signal.hilbert(x, **out),
    lambda x, **out: signal.welch(x, nperseg=8, **out)[1],
    lambda x, **out: signal.coherence(x, x * x, nperseg=8, **out)[1],
    lambda x, **out: signal.stft(x, nperseg=8, **out)[2],
    lambda x, **out: signal.spectrogram(x, nperseg=8, mode="phase", **out)[2],
    lambda x, **out: signal.istft(signal.stft(x, nperseg=8)[2], **out)[1],
    lambda x, **out: signal.ShortTimeFFT(np.hanning(8), 3, 1, fft_mode="centered").stft(x, **out),
    lambda x, **out: firnace.Plan([1.0, 2], down=2, edge="wrap")(x, **out),
    lambda x, **out: firnace.Plan.sections(SOS)(x, **out),
    lambda x, **out: firnace.Channelizer(np.ones(4), 2)(x, **out),
    lambda x, **out: firnace.BandSpectrogram(np.ones((2, 5)))(x, **out),
]


@pytest.mark.parametrize("call", WITH_OUT)
def test_out_takes_the_result_in_its_own_type(place, call):
    x = put(place, noise((3, 60)))
    expected = fetch(call(x))
    single = expected.astype("complex64" if expected.dtype.kind == "c" else "float32")
    strided = put(place, np.zeros((*expected.shape, 2), expected.dtype))[..., 0]
    for out, like in ((strided, expected), (put(place, 0 * single), single)):
        assert call(x, out=out) is out
        assert_same(out, like)
    with pytest.raises(ValueError, match="shape"):
        call(x, out=put(place, np.stack([expected] * 2, -1)))
    if expected.shape == tuple(x.shape) and expected.dtype.kind == "f":
        assert_same(call(x, out=x), expected)


def mapped(path, x):
    result = np.lib.format.open_memmap(path, "w+", x.dtype, x.shape, not x.flags.c_contiguous)
    result[...] = x
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for module in (_mapped, forward):
            patch.setattr(module, "PIECE_SAMPLES", 16)
        yield tmp_path_factory.mktemp("mapped")


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=50)
@given(data=st.data())
def test_pieces_of_a_file_give_the_whole_result(folder, family, data):
    call = data.draw(FAMILIES[family])
    expected = call.ours()
    assume(expected.size)
    out = mapped(folder / "out.npy", np.ones_like(expected))
    assert call.ours(**{"out" if call.name.startswith("signal") else "output": out}) is out
    assert_same(out, expected)


@pytest.mark.parametrize("call", WITH_OUT)
def test_a_long_file_gives_it_too(folder, call):
    x = mapped(folder / "in.npy", noise((3, 2000)))
    expected = call(x)
    assert_same(call(x, out=np.zeros_like(expected)), expected)


@pytest.mark.parametrize("samples", [10, 100_000])
def test_two_maps_of_one_file_are_filtered_in_place(folder, samples):
    expected = ndimage.uniform_filter(x := mapped(folder / "both.npy", noise(samples)), 9)
    (link := folder / f"link-{samples}.npy").symlink_to("both.npy")
    ndimage.uniform_filter(x, 9, np.load(link, "r+"))
    assert_same(x, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory is Linux's")
def test_a_file_larger_than_memory_passes_through(tmp_path):
    # Converted whole, the samples would take 512 MiB. Mapped files do not count against the limit.
    program = """if True:
        import resource, numpy as np, scipy.signal, firnace
        from firnace import signal
        x = np.memmap("in", "int16", "w+", shape=(1 << 24, 4))
        x[1000 :: 1 << 20] = 1000
        out = np.memmap("out", "int16", "w+", shape=x.shape)
        signal.convolve(np.ones(1 << 20), np.ones(9))
        held = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (held + (384 << 20),) * 2)
        sos = scipy.signal.butter(2, 0.3, output="sos")
        for call in (
            lambda x, **out: signal.lfilter(np.hanning(300), 1, x, 0, **out),
            lambda x, **out: signal.sosfiltfilt(sos, x, 0, **out),
            lambda x, **out: signal.filtfilt([0.5, 0.5], 1, x, 0, **out),
        ):
            expected = call(x[:2000], dtype="int16")
            assert expected.any() and (call(x, out=out)[15 << 20 :][:2000] == expected).all()
    """
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
