"""Streams, memory and graphs on a GPU."""

import gc
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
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
    assert allocated(lambda: ndimage.convolve1d(x[512:], taps[:9])) < 1.001
    assert allocated(lambda: ndimage.convolve1d(x.reshape(512, -1), taps[:9], 0)) < 1.001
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


@pytest.mark.parametrize(
    "call",
    [
        lambda x, taps, sos: ndimage.gaussian_filter(2 * x, 2) + 1,
        lambda x, taps, sos: signal.resample_poly(2 * x, 3, 2) + 1,
        lambda x, taps, sos: signal.convolve(2 * x, taps) + 1,
        lambda x, taps, sos: signal.convolve(2 * x, taps.numpy()) + 1,
        lambda x, taps, sos: signal.sosfilt(sos, 2 * x) + 1,
    ],
)
def test_the_compiler_reads_coefficients_that_the_host_needs_at_every_call(call):
    torch.compiler.reset()
    compiled = torch.compile(call, mode="reduce-overhead", fullgraph=True)
    for scale in (1, 2, 3, 4):
        sos = put("torch-cuda", scipy.signal.butter(4, scale / 10, output="sos"))
        operands = put("torch-cuda", scale * X), put("torch-cpu", scale * LONG[:99]), sos
        assert_same(compiled(*operands), fetch(call(*operands)))


@contextmanager
def captured(place, graphs):
    """Appends the graph of what is queued, as the function that replays it."""
    torch.cuda.synchronize()
    if place == "torch-cuda":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            yield
        graphs.append(graph.replay)
        return
    stream = sys.modules["cupy"].cuda.get_current_stream()
    stream.begin_capture()
    yield
    graphs.append(stream.end_capture().launch)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_a_graph_replays_a_recursion_on_new_coefficients(card_place, dtype):
    def calls(module, sos, x, zi):
        return (
            module.sosfilt(sos, x),
            *module.sosfilt(sos, x, zi=zi),
            module.lfilter(sos[0, :2], sos[0, 3:], x),
        )

    wide = np.promote_types(dtype, "float64")
    x, zi, graphs = noise((3, 50_000), dtype), noise((2, 3, 2), dtype), []
    with side_stream(card_place):
        operands = [put(card_place, array) for array in (np.ones((2, 6), wide), x, zi)]
        with captured(card_place, graphs):
            results = calls(signal, *operands)
        for cutoff in (0.4, 0.01):
            sos = scipy.signal.butter(4, cutoff, "high", output="sos").astype(wide)
            operands[0][...] = put(card_place, sos)
            graphs[0]()
            for found, expected in zip(results, calls(scipy.signal, sos, x, zi), strict=True):
                np.testing.assert_allclose(fetch(found), expected, atol=1e-10)


def test_each_line_takes_its_own_coefficients_on_the_card(card_place):
    sos = np.array([scipy.signal.butter(3, cutoff, output="sos") for cutoff in (0.1, 0.3, 0.6)])
    x = noise((9000, 3), "float32")
    x[100, 0] = np.nan
    for dtype in ("float32", "float64"):
        found = fetch(signal.sosfilt(put(card_place, sos.astype(dtype)), put(card_place, x), 0))
        expected = signal.sosfilt(sos.astype(dtype), x, 0, device="cpu")
        assert np.isnan(found[100:120, 0]).all()
        assert_same(found[2000:], expected[2000:])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, taps: signal.convolve(x, LONG),
        lambda x, taps: signal.convolve(x, taps),
        lambda x, taps: ndimage.gaussian_filter(x.reshape(64, 64, 64), 3),
        lambda x, taps: ndimage.gaussian_filter(x[::2], 3, output="int32"),
        lambda x, taps: signal.filtfilt(LONG[:9], 1, x),
    ],
)
def test_a_replay_of_a_cupy_graph_writes_to_no_later_array(call):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        x, taps, graphs = cupy.asarray(X), cupy.asarray(LONG), []
        expected = call(x, taps).get()
        with captured("cupy", graphs):
            found = call(x, taps)
            call(x, taps)
        firnace.clear_cache()
        # Enough to take all that the pool has.
        later = [cupy.full(1 << bits, 7, "uint8") for bits in range(23, 8, -1) for _ in range(16)]
        graphs[0]()
        assert all((array == 7).all() for array in later)
        assert_same(found, expected)


def free_mib():
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()
    return torch.cuda.mem_get_info()[0] >> 20


def test_a_graph_keeps_its_tables_until_it_is_gone(card_place):
    taps = np.zeros(1 << 22, "float32")
    with side_stream(card_place):
        x, graphs, results = put(card_place, X), [], []
        signal.convolve(x, taps, "same")
        before = free_mib()
        for scale in range(1, 9):
            taps[len(taps) // 2 - 1] = scale
            with captured(card_place, graphs):
                results.append(signal.convolve(x, taps, "same"))
        firnace.clear_cache()
        assert free_mib() < before - 128
        for scale in range(1, 9):
            graphs[scale - 1]()
            assert_same(results[scale - 1], scale * X)
    del graphs, results
    gc.collect()
    # The driver tells of a graph's end on a thread of its own.
    for _ in range(100):
        if free_mib() > before - 48:
            return
        time.sleep(0.05)
    pytest.fail(f"{before - free_mib()} MiB are still held")


@pytest.mark.parametrize("taps_place", ["host", "card"])
def test_the_cards_memory_stays_within_the_limit_and_comes_back(card_place, taps_place):
    x = put(card_place, noise(1 << 23, "float32"))
    signal.convolve(x, x[: 1 << 21])
    firnace.clear_cache()
    before = free_mib()
    for more in range(40):
        taps = x[: (1 << 21) + more]
        signal.convolve(x, fetch(taps) if taps_place == "host" else taps)
    assert free_mib() > before - 512
    signal.convolve(fetch(x), fetch(taps), device="cuda")
    firnace.clear_cache()
    assert torch.cuda.mem_get_info()[0] >> 20 > before - 48


def run_alone(program):
    subprocess.run([sys.executable, "-c", f"if True:{program}"], check=True)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_tables_find_room_when_the_librarys_cache_has_the_whole_card(library):
    run_alone(f"""
        import numpy as np, {library} as xp
        from firnace import signal

        on_card = {{"device": "cuda"}} if xp.__name__ == "torch" else {{}}
        x, taps, blocks = xp.ones(1 << 23, dtype=xp.float32, **on_card), np.ones(1 << 22, "f"), []
        float(signal.convolve(x, taps[:9])[0])
        for bits in range(36, 19, -1):
            try:
                while True:
                    blocks.append(xp.empty(1 << bits, dtype=xp.uint8, **on_card))
            except (MemoryError, RuntimeError):
                pass
        del blocks
        assert abs(float(signal.convolve(x, taps, "valid")[0]) / len(taps) - 1) < 1e-5
    """)


def test_host_arrays_take_the_card_only_once_cuda_is_started():
    run_alone("""
        import os, numpy as np, torch, firnace

        x, plan = np.ones(1 << 22, "float32"), firnace.Plan(np.ones(8192), method="direct")
        assert plan.explain(x).startswith("cpu") and plan.stream().explain(x).startswith("cpu")
        assert plan(x)[9000] == 8192
        if not (child := os.fork()):
            os._exit(int(torch.ones(3, device="cuda").sum()))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
        torch.ones(1, device="cuda")
        assert plan.explain(x).startswith("cuda:0") and plan(x)[9000] == 8192
    """)


@pytest.mark.parametrize("taps_place", ["host", "card"])
def test_each_threads_own_stream_holds_up_no_other_threads(taps_place):
    x, taps = put("cupy", X), put("cupy", LONG) if taps_place == "card" else LONG

    def call():
        with side_stream("cupy-per-thread"):
            return fetch(signal.convolve(x, taps))

    with ThreadPoolExecutor(1) as other, side_stream("cupy-per-thread") as own:
        call(), other.submit(call).result()
        stalled = stall(own)
        late = signal.convolve(x, taps)
        early = other.submit(call).result()
        assert not stalled.query()
        assert_same(early, EXPECTED)
        assert_same(late, EXPECTED)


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
    assert_same(ndimage.gaussian_filter(put(card_place, image), 2, device="cuda"), expected)
    with pytest.raises(ValueError, match="cuda:0"):
        ndimage.gaussian_filter(put(card_place, image), 2, device="cpu")


def test_host_samples_go_to_the_card_of_their_taps(card_place):
    assert_same(signal.convolve(X, put(card_place, LONG)), EXPECTED, card_place)
    with pytest.raises(TypeError, match="both"):
        signal.convolve(put("cupy", X), put("torch-cuda", LONG))
