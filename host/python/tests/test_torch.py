"""Gradients, and the compiler."""

from functools import partial

import numpy as np
import pytest
import torch
from calls import convolutions, derivatives, fits, rate_changes, recursions, smoothings, weightings
from common import assert_same, fetch, noise, put
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx

import firnace
from firnace import ndimage, signal

WIDE = ("float64", "complex128")
SOS = [[0.5, 0, 0, 1, -0.5, 0]]


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.card)])
def device(request):
    return request.param


def leaf(values, device, dtype=None):
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)


def test_known_gradients(device):
    x, h = leaf([1.0, 2, 3], device), leaf([1.0, 10], device)
    signal.convolve(x, h, "causal").backward(x.detach())
    assert (x.grad.tolist(), h.grad.tolist()) == ([21, 32, 3], [14, 8])
    x = leaf([1, 2, 3], device, torch.complex128)
    signal.convolve(x, [1j, 2])[:3].backward(x.detach())
    assert_same(x.grad, [4 - 1j, 6 - 2j, -3j])


def check_gradients(call, names, device):
    def function(*operands):
        return call._replace(
            operands=call.operands | dict(zip(names, operands, strict=True))
        ).ours()

    leaves = [put(f"torch-{device}", call.operands[name]).requires_grad_() for name in names]
    torch.manual_seed(0)
    # Folding an edge adds in any order on a GPU.
    options = {"fast_mode": True, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(function, leaves, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(function, leaves, **options)


@given(convolutions(WIDE, longest=6), st.sampled_from([["in1", "in2"], ["in1"], ["in2"]]))
def test_convolutions_are_differentiable_in_both_operands(device, call, names):
    check_gradients(call, names, device)


@pytest.mark.parametrize(
    "family", [rate_changes, weightings, smoothings, derivatives, fits, recursions]
)
@settings(max_examples=40)
@given(data=st.data())
def test_every_linear_function_is_differentiable_in_its_arrays(device, family, data):
    call = data.draw(family(WIDE))
    assume("magnitude" not in call.name)
    # test_recursion.py has the feedback.
    check_gradients(call, [name for name in call.operands if name not in ("sos", "a")], device)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "full", "up": 4, "down": 6, "edge": "mirror"},
        {"mode": "centered", "origin": 1, "correlate": True, "cval": 2},
        {"mode": "causal", "shift": -0.13, "down": 2, "edge": "nearest"},
        {"mode": "full", "shift": 0.3, "up": 3, "correlate": True, "cval": 1j},
        {"sections": True, "down": 2, "edge": "nearest"},
        {"sections": True, "shift": 0.2, "down": 3},
    ],
)
def test_a_plan_is_differentiable_in_its_samples_and_taps(device, options):
    is_recursive = "sections" in options
    options = {name: value for name, value in options.items() if name != "sections"}
    make = partial(firnace.Plan.sections if is_recursive else firnace.Plan, **options)
    taps = np.array([[0.5, 0.2, 0.1, 1, -0.5, 0.2]] * 2) if is_recursive else noise(5, "complex128")
    x, h = leaf(noise((11, 2)), device), leaf(taps, device)
    assert_same(make(h)(x, 0), make(taps)(fetch(x), 0))
    assert torch.autograd.gradcheck(
        lambda x, h: make(h)(x, 0), (x, h), fast_mode=True, check_forward_ad=True
    )


def test_a_plan_follows_the_taps_that_are_trained(device):
    h, x = leaf([0.0, 0.0], device), torch.tensor([1.0, 0, 0], device=device)
    plan, optimizer = firnace.Plan(h, mode="causal"), torch.optim.SGD([h], 0.25)
    for _ in range(30):
        optimizer.zero_grad()
        (plan(x) - x.new_tensor([2, 3, 0])).square().sum().backward()
        optimizer.step()
    assert_same(h, np.float32([2, 3]))
    assert "direct" in plan.explain(x)


def test_taps_on_the_cpu_get_their_gradient_there(device):
    x, h = leaf([1.0, 2, 3], device), leaf([1.0, 10], "cpu")
    signal.convolve(x, h).sum().backward()
    assert (x.grad.tolist(), h.grad.tolist()) == ([11, 11, 11], [6, 6])


def test_a_nan_among_the_samples_spoils_only_its_own_lines_gradient(device):
    x = torch.tensor([[1, np.nan, 3, 4], [1, 2, 3, 4]], device=device)
    h = leaf([[1.0, 1], [1, 1]], device)
    signal.fftconvolve(x, h, axes=1).sum().backward()
    assert_same(h.grad, np.float32([[np.nan, np.nan], [10, 10]]))


def test_bfloat16_and_lazy_conjugates(device):
    x, h = (leaf(values, device, torch.bfloat16) for values in ([1, 2, 3], [1, 10]))
    y = signal.convolve(x, h)
    y.sum().backward()
    assert (y.dtype, y.tolist(), h.grad.tolist()) == (torch.bfloat16, [1, 12, 23, 30], [6, 6])
    z = torch.tensor([1j, 2j], device=device).conj()
    assert signal.convolve(z, z).tolist() == [-1, -4, -4]
    assert signal.convolve(z.imag, z.imag).tolist() == [1, 4, 4]


@pytest.mark.parametrize(
    "call",
    [
        lambda t: signal.resample(t, 9),
        lambda t: firnace.Channelizer([1.0], 2)(t),
        lambda t: signal.welch(t.detach(), window=t),
        lambda t: ndimage.gaussian_filter1d(t.detach(), t[0]),
        lambda t: signal.convolve2d([[1.0]], [[1.0]], fillvalue=t[0]),
        lambda t: ndimage.uniform_filter(t.detach(), output=t),
        lambda t: firnace.Plan(t).stream().push(t.detach()),
        lambda t: firnace.Plan([1.0]).stream().push(t),
    ],
)
def test_other_functions_refuse_a_tensor_that_requires_a_gradient(call):
    tensor = torch.ones(40, requires_grad=True)
    with pytest.raises(NotImplementedError, match="detach"):
        call(tensor)
    with torch.no_grad():
        call(tensor)


def test_a_setting_that_is_a_tensor_is_read_by_each_call():
    x, cval = torch.zeros(1), torch.tensor(1.0)
    for expected in (2, 4):
        assert ndimage.convolve1d(x, [1, 1, 1], mode="constant", cval=cval).item() == expected
        cval += 1


def layer(x, h):
    y = signal.fftconvolve(x.tanh(), h[None], "causal", axes=-1)
    y = signal.resample_poly(y, 3, 2, axis=-1, padtype="edge")
    y = signal.upfirdn([1.0, 2.0], y, down=2, dtype=y.dtype)
    return signal.correlate2d(y[0], h, "same", "symm").square()


def with_gradients(function, *leaves):
    result = function(*leaves)
    return result, *torch.autograd.grad(result.sum(), leaves)


def test_a_compiled_function_is_one_graph_with_the_same_gradients(device):
    # For the CPU, Inductor would need a C++ compiler and a minute.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, backend=backend)
    # The second length makes it compile for any.
    for length in (20, 32, 44):
        x, h = leaf(noise((2, 3, length)), device), leaf(noise((3, 6), seed=1), device)
        torch.testing.assert_close(with_gradients(compiled, x, h), with_gradients(layer, x, h))


def test_a_function_may_be_compiled_by_itself(device):
    x, h = leaf([1.0, 2, 3], device), leaf([1.0, 10], device)
    compiled = torch.compile(signal.convolve, fullgraph=True, backend="aot_eager")
    assert [found.tolist() for found in with_gradients(compiled, x, h)] == [
        [1, 12, 23, 30],
        [11, 11, 11],
        [6, 6],
    ]


def test_the_other_filters_compile_too(device):
    def function(x):
        edges = ndimage.gaussian_laplace(ndimage.sobel(x.T), 1) + ndimage.laplace(x.T)
        return signal.sosfiltfilt(
            SOS, signal.savgol_filter(ndimage.gaussian_filter(edges, 1), 5, 2)
        )

    x = put(f"torch-{device}", noise((30, 4)))
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), function(x))


@pytest.mark.filterwarnings("error:Dynamo")
def test_plans_and_streams_run_between_compiled_graphs(device):
    plan = firnace.Plan([1.0, 10], mode="full")
    stream = plan.stream()

    def function(x):
        return plan(2 * x) + torch.cat([stream.push(x), stream.flush()])

    compiled = torch.compile(function, backend="aot_eager")
    assert compiled(torch.ones(2, device=device)).tolist() == [3, 33, 30]
    # Past its limit of recompilations, Dynamo runs a frame as it is.
    torch.compiler.reset()
    with torch._dynamo.config.patch(cache_size_limit=1):
        assert compiled(torch.ones(2, device=device)).tolist() == [3, 33, 30]


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)])
def test_a_trace_holds_the_filter(device, trace):
    def function(x):
        return firnace.Plan([1.0, 2])(ndimage.gaussian_filter(signal.convolve(x, x[:2]), 1))

    example, x = (put(f"torch-{device}", noise(9, seed=seed)) for seed in (1, 2))
    torch.testing.assert_close(trace(function, example)(x), function(x))
    with pytest.raises(RuntimeError, match="stream"):
        trace(lambda x: firnace.Plan([1.0]).stream().push(x), example)


MAPPED = {
    "convolve": lambda x, h: signal.convolve2d(x, h[:4].reshape(2, 2), "same", fillvalue=3),
    "weights": lambda x, h: ndimage.correlate1d(ndimage.gaussian_filter(x, 1), h, 0, mode="mirror"),
    "rates": lambda x, h: signal.upfirdn(h, x, 3, 2, mode="line"),
    "polynomials": lambda x, h: signal.filtfilt(h[:3], torch.cat([4 + h[:1], h[3:]]), x, padlen=3),
    "sections": lambda x, h: signal.sosfilt(torch.cat([h[:3], 4 + h[:1], h[3:]])[None], x),
    "fits": lambda x, h: h[0] * signal.savgol_filter(signal.detrend(x), 5, 2),
    "spectra": lambda x, h: h[0] * signal.csd(x, abs(signal.hilbert(x)), nperseg=4)[1].real,
    "frames": lambda x, h: signal.istft(h[0] * signal.stft(x, nperseg=4, boundary="odd")[2])[1],
    "state": lambda x, h: signal.lfilter(h, [1, 0.5], x, 0, x[:4] * h[0])[1],
    "taps-state": lambda x, h: signal.lfilter(h, 1, x[:2], 1, x[2:, :4] * h[0])[0],
    "plan": lambda x, h: firnace.Plan(h, down=2, shift=0.1)(x).imag,
}


@pytest.mark.parametrize("name", MAPPED)
def test_torch_func_agrees_with_loops_and_autograd(device, name):
    call = MAPPED[name]
    xs, hs = (put(f"torch-{device}", noise(shape)) for shape in ((3, 4, 9), (3, 5)))
    x, h = xs[0], hs[1]
    for batched in ((0, None), (None, 0), (0, 0)):
        given = [
            one if axis is None else all
            for axis, one, all in zip(batched, (x, h), (xs, hs), strict=True)
        ]
        looped = [
            call(
                *(one if axis is None else one[k] for axis, one in zip(batched, given, strict=True))
            )
            for k in range(3)
        ]
        torch.testing.assert_close(torch.vmap(call, batched)(*given), torch.stack(looped))
    expected = torch.autograd.functional.jacobian(call, (x, h))
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(jacobian(call, (0, 1))(x, h), expected)

    def loss(h, x):
        return call(x, h).square().sum()

    each = torch.vmap(torch.func.grad(loss), (None, 0))(h, xs)
    torch.testing.assert_close(each, torch.stack([torch.func.grad(loss)(h, x) for x in xs]))
    curvature = torch.autograd.functional.hessian(lambda h: loss(h, x), h)
    torch.testing.assert_close(torch.func.hessian(loss)(h, x), curvature)


def test_a_transform_may_filter_a_tensor_that_it_does_not_differentiate(device):
    x = torch.arange(3.0, device=device)
    slope = torch.func.grad(lambda a: (a * signal.convolve(x, x)).sum())(x[0])
    assert slope.item() == 9


def test_a_rank_filter_is_mapped_but_not_differentiated(device):
    x = put(f"torch-{device}", noise((3, 9)))
    median = partial(ndimage.median_filter, size=3)
    torch.testing.assert_close(torch.vmap(median, 1, 1)(x), median(x, axes=0))
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        with pytest.raises(NotImplementedError, match="detach"):
            jacobian(median)(x)
    with pytest.raises(NotImplementedError, match="detach"):
        torch.func.jacrev(lambda x: torch.vmap(median)(x))(x)


def test_a_plateau_gives_the_gradients_magnitude_a_finite_gradient(device):
    x = leaf(np.pad(np.ones((3, 3)), 9), device)
    ndimage.gaussian_gradient_magnitude(x, 1).sum().backward()
    assert x.grad.isfinite().all()
    x = leaf(noise((5, 6)), device)
    assert torch.autograd.gradcheck(
        partial(ndimage.gaussian_gradient_magnitude, sigma=1), x, nondet_tol=1e-12
    )


def test_structural_similarity_is_a_loss(device):
    def loss(x, y):
        mx, my, xx, yy, xy = (ndimage.gaussian_filter(v, 1.5) for v in (x, y, x * x, y * y, x * y))
        means, spreads = mx**2 + my**2, xx + yy - mx**2 - my**2
        index = (
            (2 * mx * my + 1e-2) * (2 * (xy - mx * my) + 1e-2) / (means + 1e-2) / (spreads + 1e-2)
        )
        return 1 - index.mean()

    target = put(f"torch-{device}", 1 + noise((24, 24), "float32") / 4)
    x = leaf(1 + noise((24, 24), "float32", seed=1) / 4, device)
    optimizer = torch.optim.Adam([x], 0.03)
    assert loss(x, target) > 0.8
    for _ in range(60):
        optimizer.zero_grad()
        loss(x, target).backward()
        optimizer.step()
    assert loss(x, target) < 0.01


@pytest.mark.parametrize(
    "call",
    [
        lambda x, value: ndimage.gaussian_filter(x, value),
        lambda x, value: ndimage.gaussian_filter(x, (1.0, value), truncate=2 * value),
        lambda x, value: ndimage.uniform_filter(x, int(2 * value), mode="constant", cval=value),
        lambda x, value: signal.convolve2d(x, x[:2, :2], fillvalue=value),
        lambda x, value: signal.upfirdn([1.0, value], x, cval=value),
    ],
)
@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_function_takes_new_values_of_its_floats(device, call, dynamic):
    torch.compiler.reset()
    x = put(f"torch-{device}", noise((9, 8)))
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    for value in (1.0, 1.5, 2.5):
        torch.testing.assert_close(compiled(x, value), call(x, value))


def test_a_compiled_call_on_numpy_gives_numpy():
    def function(x):
        return ndimage.gaussian_filter(x, 1), *signal.lfilter(x[:3], 1, x, zi=x[:2])

    x = noise(9)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for found, expected in zip(compiled(x), function(x), strict=True):
        assert_same(found, expected, "numpy")
    lists = torch.compile(lambda: signal.convolve([1.0, 2], [1.0, 10]), backend="aot_eager")
    assert_same(lists(), [1.0, 12, 20], "numpy")


def test_zeros_without_memory_are_zeros(device):
    x, h = leaf([1.0, 2, 3], device), leaf([1.0, 10], device)
    signal.convolve(x, h).sgn().sum().backward()
    assert (x.grad.tolist(), h.grad.tolist()) == ([0, 0, 0], [0, 0])
    assert torch.autograd.gradgradcheck(
        lambda x, h: signal.convolve(x, h).abs(), (x.double(), h.double())
    )
    zeros = torch._efficientzerotensor(2, device=device)
    assert signal.convolve(x.detach(), zeros).tolist() == [0, 0, 0, 0]
    assert signal.lfilter([1.0], [1, 0.5], zeros).tolist() == [0, 0]


def test_a_nan_weight_gives_nan_gradients_and_no_exception(device):
    x, h = leaf([1.0, 2, 3], device), leaf([1.0, np.nan], device)
    signal.convolve(x, h).square().sum().backward()
    assert x.grad.isnan().all()
    assert h.grad.isnan().all()


def test_the_gradient_of_a_direct_sum_is_zero_where_its_window_is(device):
    x = leaf(noise(20_000), device)
    signal.upfirdn(noise(600), x, 1, 2)[:100].sum().backward()
    assert x.grad[:199].all()
    assert not x.grad[199:].any()
