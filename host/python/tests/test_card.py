"""Streams, memory and graphs on a card."""

from contextlib import contextmanager

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import torch
from common import assert_same, fetch, noise, put

import firnace
from firnace import ndimage, signal

pytestmark = pytest.mark.card
# Long enough to need a workspace, and tables made by several kernels.
X, LONG = noise(1 << 18, "float32"), noise(50_000, "float32", 1)
EXPECTED = scipy.signal.fftconvolve(X, LONG)
STALL_CYCLES = 1_000_000_000


@contextmanager
def side_stream(place):
    """Makes a new stream the library's current one, and gives it as PyTorch's."""
    if place == "torch-cuda":
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            yield stream
        return
    import cupy

    is_per_thread = place == "cupy-per-thread"
    with cupy.cuda.Stream.ptds if is_per_thread else cupy.cuda.Stream(non_blocking=True) as stream:
        yield torch.cuda.ExternalStream(stream.ptr)


def stall(stream):
    """An event that is done half a second from now."""
    with torch.cuda.stream(stream):
        torch.cuda._sleep(STALL_CYCLES)
        return stream.record_event()


@pytest.mark.parametrize("library", ["cupy", "cupy-per-thread", "torch-cuda"])
@pytest.mark.parametrize("taps_place", ["host", "card"])
def test_calls_follow_the_current_stream_and_wait_for_nothing(library, taps_place):
    place = library.removesuffix("-per-thread")
    with side_stream(library) as stream:
        given, long = put(place, X), put(place, LONG) if taps_place == "card" else LONG

        def calls():
            x, taps = given * 1, long * 1
            plan = firnace.Plan(taps, mode="full")
            return signal.convolve(x, taps), plan(x), signal.lfilter(taps, 2.0, x, dtype=x.dtype)

        # Loading a kernel for the first time may wait.
        calls()
        late = given.copy() if place == "cupy" else given.clone()
        given += late
        given *= 0
        stream.synchronize()
        firnace.clear_cache()
        stalled = stall(stream)
        given += late
        first, second, third = calls()
        firnace.clear_cache()
        assert not stalled.query()
        # This would take the place of tables that were freed too soon.
        signal.convolve(X, -LONG, device="cuda")
        for found, expected in ((first, EXPECTED), (second, EXPECTED), (2 * third, EXPECTED)):
            assert_same(found, expected[: len(found)], place)


def test_a_stalled_stream_holds_up_no_other(card_place):
    x, taps = put(card_place, X), put(card_place, LONG)
    doubled = 2 * taps
    signal.convolve(x, taps)
    torch.cuda.synchronize()
    with side_stream(card_place) as slow:
        stalled = stall(slow)
        late = signal.convolve(x, taps)
        with side_stream(card_place) as quick:
            early = signal.convolve(x, doubled)
            quick.synchronize()
            assert not stalled.query()
            assert_same(early, 2 * EXPECTED)
        assert_same(late, EXPECTED)


@pytest.mark.parametrize("library", ["cupy", "cupy-per-thread", "torch-cuda"])
def test_chunks_of_a_signal_may_come_on_different_streams(library):
    place, pieces = library.removesuffix("-per-thread"), []
    chunks = [put(place, chunk) for chunk in np.split(X, 2)]
    running = firnace.Plan(LONG, mode="full").stream()
    torch.cuda.synchronize()
    with side_stream(library) as first:
        stall(first)
        pieces.append(running.push(chunks[0] * 1))
        with side_stream(place):
            pieces += [fetch(running.push(chunks[1])), fetch(running.flush())]
        assert_same(np.concatenate([fetch(piece) for piece in pieces]), EXPECTED)


def test_memory_is_the_librarys_and_an_array_is_read_in_place():
    x, taps = put("torch-cuda", X), put("torch-cuda", LONG)

    def allocated(call):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        result = call()
        return (torch.cuda.max_memory_allocated() - before) / result.nbytes

    assert allocated(lambda: ndimage.convolve1d(x.reshape(512, -1).T, [1.0, 2], 0)) == 1
    assert allocated(lambda: ndimage.convolve1d(x[512:], taps[:9])) == 1
    assert allocated(lambda: signal.convolve(x, taps)) > 1.5


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_graph_replays_both_passes_on_new_samples_and_taps(is_warm):
    def layer(x, h):
        y = signal.fftconvolve(x, h, "causal", axes=-1)
        y = signal.resample_poly(y, 3, 2, axis=-1, padtype="reflect")
        return y, *torch.autograd.grad(y.square().sum(), (x, h))

    shapes = ((2, 3, 40_000 + is_warm), (1, 3, 30_000))
    x, h = (torch.zeros(shape, device="cuda", requires_grad=True) for shape in shapes)
    if is_warm:
        with side_stream("torch-cuda"):
            layer(x, h)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = layer(x, h)
    for seed in range(2):
        firnace.clear_cache()
        fresh = [put("torch-cuda", noise(shape, "float32", seed)) for shape in shapes]
        x.data.copy_(fresh[0]), h.data.copy_(fresh[1])
        expected = layer(*(tensor.requires_grad_() for tensor in fresh))
        graph.replay()
        for found, wanted in zip(captured, expected, strict=True):
            assert_same(found, fetch(wanted))


def test_the_compiler_captures_graphs_of_its_own():
    compiled = torch.compile(signal.convolve, mode="reduce-overhead", fullgraph=True)
    for scale in (1, 2, 3, 4):
        found = compiled(put("torch-cuda", X), put("torch-cuda", scale * LONG))
        assert_same(found, scale * EXPECTED)


def test_cupy_captures_a_graph():
    import cupy

    x, taps = cupy.zeros(len(X), "float32"), cupy.zeros(9, "float32")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        torch.cuda.synchronize()
        stream.begin_capture()
        found = signal.convolve(x, taps)
        graph = stream.end_capture()
        x.set(X), taps.set(LONG[:9])
        graph.launch()
        assert_same(found, np.convolve(X, LONG[:9]))


def test_a_stream_refuses_to_be_captured():
    running, x = firnace.Plan([1.0, 2]).stream(), put("torch-cuda", X)
    running.push(x)
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="graph"):
        running.push(x + 1)


def test_device_places_host_arrays_only(card_place):
    image = noise((300, 200))
    expected = scipy.ndimage.gaussian_filter(image, 2)
    assert_same(ndimage.gaussian_filter(image, 2, device="cuda:0"), expected, "numpy")
    assert firnace.Plan([1.0], device="cuda").explain(image) != firnace.Plan([1.0]).explain(image)
    with pytest.raises(ValueError, match="cuda:0"):
        ndimage.gaussian_filter(put(card_place, image), 2, device="cpu")


def test_host_samples_go_to_the_card_of_their_taps(card_place):
    assert_same(signal.convolve(X, put(card_place, LONG)), EXPECTED, card_place)
    with pytest.raises(TypeError, match="both"):
        signal.convolve(put("cupy", X), put("torch-cuda", LONG))
