"""Hypothesis strategies for a valid call of each function."""

from typing import Any, NamedTuple

import numpy as np
import scipy.ndimage
import scipy.signal
from common import noise
from hypothesis import strategies as st

import firnace

FLOATS = ["float32", "float64", "complex64", "complex128"]
MODES = ["full", "same", "valid"]
EDGES = ["reflect", "constant", "nearest", "mirror", "wrap"]
RATE_EDGES = [
    *("constant", "edge", "symmetric", "reflect", "wrap"),
    *("smooth", "antisymmetric", "antireflect", "line"),
]
RANKINGS = [
    *(f"{rank}_filter" for rank in ("median", "percentile", "minimum", "maximum")),
    *(
        f"{kind}_{name}"
        for kind in ("grey", "binary")
        for name in ("erosion", "dilation", "opening", "closing")
    ),
    *("white_tophat", "black_tophat", "morphological_gradient"),
]
METHODS = st.sampled_from(["auto", "direct", "fft"])


class Call(NamedTuple):
    """`operands` are the arguments that are arrays, the samples first."""

    name: str
    operands: dict[str, np.ndarray]
    keywords: dict[str, Any]

    def function(self, root):
        package, name = self.name.split(".")
        return getattr(getattr(root, package), name)

    def ours(self, convert=lambda x: x, **more):
        operands = {name: convert(array) for name, array in self.operands.items()}
        return self.function(firnace)(**operands, **self.keywords, **more)

    def scipys(self):
        """SciPy's result in its own type, without its rounding errors in single precision."""
        function = self.function(scipy)
        wide = {
            name: array.astype(np.result_type(array, np.float64))
            for name, array in self.operands.items()
        }
        dtype = function(**self.operands, **self.keywords).dtype
        exact = function(**wide, **self.keywords)
        if dtype.kind in "iu":
            exact = np.clip(np.round(exact), np.iinfo(dtype).min, np.iinfo(dtype).max)
        return exact.astype(dtype)


@st.composite
def arrays(draw, shape, dtypes=FLOATS):
    """In any order of axes."""
    order = draw(st.permutations(range(len(shape))))
    stored = [shape[axis] for axis in order]
    values = noise(stored, draw(st.sampled_from(dtypes)), draw(st.integers(0, 99)))
    return values.transpose(np.argsort(order))


def shapes(rank, longest):
    return st.lists(st.integers(1, longest), min_size=rank, max_size=rank)


@st.composite
def lines(draw, dtypes, shortest=1):
    """Samples, and an axis to filter."""
    shape = draw(shapes(draw(st.integers(1, 3)), 3))
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    shape[axis] = draw(st.integers(shortest, shortest + 70))
    return draw(arrays(shape, dtypes)), axis


@st.composite
def convolutions(draw, dtypes=(*FLOATS, "int16", "int64"), longest=12):
    names = ["convolve", "correlate", "fftconvolve", "oaconvolve", "convolve2d", "correlate2d"]
    name, keywords = draw(st.sampled_from(names)), {"mode": draw(st.sampled_from(MODES))}
    rank = 2 if name.endswith("2d") else draw(st.integers(1, 3))
    first, second = draw(shapes(rank, longest)), draw(shapes(rank, longest))
    axes = list(range(rank))
    if name in ("fftconvolve", "oaconvolve"):
        axes = keywords["axes"] = draw(st.lists(st.sampled_from(axes), min_size=1, unique=True))
    elif name.endswith("2d"):
        keywords["boundary"] = draw(st.sampled_from(["fill", "wrap", "symm"]))
        keywords["fillvalue"] = draw(st.sampled_from([0, 2]))
    # SciPy's correlate2d conjugates its result where it swaps the operands.
    larger = max if name == "correlate2d" else draw(st.sampled_from([max, min]))
    for axis in range(rank):
        pair = first[axis], second[axis]
        if axis not in axes:
            pair = draw(st.sampled_from([(pair[0], pair[0]), (pair[0], 1), (1, pair[1])]))
        elif keywords["mode"] == "valid":
            pair = larger(pair), sum(pair) - larger(pair)
        first[axis], second[axis] = pair
    operands = {"in1": draw(arrays(first, dtypes)), "in2": draw(arrays(second, dtypes))}
    return Call(f"signal.{name}", operands, keywords)


@st.composite
def rate_changes(draw, dtypes=(*FLOATS, "int16")):
    (x, axis), edge = draw(lines(dtypes, shortest=2)), draw(st.sampled_from(RATE_EDGES))
    keywords = {"axis": axis, "up": draw(st.integers(1, 6)), "down": draw(st.integers(1, 6))}
    if edge == "constant":
        keywords["cval"] = draw(st.sampled_from([0, 1.5]))
    taps = draw(arrays([draw(st.integers(1, 30))], [d for d in dtypes if d in FLOATS]))
    if draw(st.booleans()):
        return Call("signal.upfirdn", {"x": x, "h": taps}, {**keywords, "mode": edge})
    if "cval" not in keywords and x.dtype.kind == "f":
        edge = draw(st.sampled_from([edge, "mean", "median", "minimum", "maximum"]))
    operands = draw(st.sampled_from([{"x": x}, {"x": x, "window": taps}]))
    return Call("signal.resample_poly", operands, {**keywords, "padtype": edge})


@st.composite
def recursions(draw, dtypes=(*FLOATS, "int16")):
    x, axis = draw(lines(dtypes, shortest=40))
    name = draw(st.sampled_from(["lfilter", "filtfilt", "sosfilt", "sosfiltfilt", "decimate"]))
    design = draw(st.integers(1, 4)), draw(st.sampled_from([0.3, 0.5]))
    operands, keywords = {"x": x}, {"axis": axis}
    if name == "decimate":
        keywords["q"], keywords["zero_phase"] = draw(st.integers(2, 4)), draw(st.booleans())
        keywords["ftype"] = draw(st.sampled_from(["iir", "fir"]))
    elif name.startswith("sos"):
        operands["sos"] = scipy.signal.butter(*design, output="sos")
    elif draw(st.booleans()):
        operands["b"], operands["a"] = scipy.signal.butter(*design)
    else:
        operands["b"], operands["a"] = (
            draw(arrays([design[0] + 1], [d for d in dtypes if d in FLOATS])),
            np.array([2.0]),
        )
    if name.endswith("filtfilt"):
        keywords["padtype"] = draw(st.sampled_from(["odd", "even", "constant", None]))
        keywords["padlen"] = draw(st.sampled_from([None, 0, 7]))
    return Call(f"signal.{name}", operands, keywords)


@st.composite
def weightings(draw, dtypes=(*FLOATS, "uint8", "int16", "int32")):
    rank = draw(st.integers(1, 3))
    x = draw(arrays(draw(shapes(rank, 14)), dtypes))
    name = draw(st.sampled_from(["convolve", "correlate", "convolve1d", "correlate1d"]))
    axes = draw(st.lists(st.sampled_from(range(rank)), min_size=1, unique=True))
    axes = axes[:1] if name.endswith("1d") else sorted(axes)
    # SciPy's reflections go wrong under weights that are several times as long as the input.
    shape = [draw(st.integers(1, min(7, 2 * x.shape[axis]))) for axis in axes]
    origins = [draw(st.integers(-(taps // 2), (taps - 1) // 2)) for taps in shape]
    weights = draw(
        arrays(
            shape,
            ["int8"] if x.dtype.kind in "iu" else [x.real.dtype.name, x.dtype.name, "complex128"],
        )
    )
    keywords = {"mode": draw(st.sampled_from(EDGES)), "cval": draw(st.sampled_from([0, 2]))}
    if name.endswith("1d"):
        keywords |= {"axis": axes[0], "origin": origins[0]}
    else:
        keywords |= {"axes": axes, "origin": origins}
    return Call(f"ndimage.{name}", {"input": x, "weights": weights}, keywords)


@st.composite
def smoothings(draw, dtypes=FLOATS):
    rank = draw(st.integers(1, 3))
    x, is_1d = draw(arrays(draw(shapes(rank, 20)), dtypes)), draw(st.booleans())
    axes = draw(st.lists(st.sampled_from(range(rank)), min_size=is_1d, unique=True))

    def each(values):
        one = st.sampled_from(values)
        return draw(one if is_1d else one | st.tuples(*[one] * len(axes)))

    keywords = {"axis": axes[0]} if is_1d else {"axes": axes}
    keywords |= {"mode": each(EDGES), "cval": draw(st.sampled_from([0, 2]))}
    if draw(st.booleans()):
        name = "gaussian_filter"
        keywords |= {"sigma": each([0.4, 1, 2.5]), "order": each([0, 0, 1, 2, 3])}
        keywords["radius"] = each([None, 0, 3])
    else:
        name = "uniform_filter"
        keywords |= {"size": each([3, 4, 9]), "origin": each([-1, 0, 1])}
    return Call(f"ndimage.{name}{'1d' * is_1d}", {"input": x}, keywords)


@st.composite
def derivatives(draw, dtypes=(*FLOATS, "int16")):
    rank = draw(st.integers(1, 4))
    x = draw(arrays(draw(shapes(rank, 40 // rank**2 + 2)), dtypes))
    axes = draw(st.lists(st.sampled_from(range(rank)), min_size=1, unique=True))
    names = ["sobel", "prewitt", "laplace", "gaussian_laplace", "gaussian_gradient_magnitude"]
    name, edges = draw(st.sampled_from(names[: 4 + (x.dtype.kind != "c")])), st.sampled_from(EDGES)
    keywords = {"axes": axes} if name not in names[:2] else {"axis": axes[0]}
    count = len(axes) if "axes" in keywords else rank
    keywords["mode"] = draw(edges | st.tuples(*[edges] * count))
    keywords["cval"] = draw(st.sampled_from([0, 2]))
    if name.startswith("gaussian"):
        keywords |= {"sigma": draw(st.sampled_from([0.6, 1.5])), "truncate": 3}
    return Call(f"ndimage.{name}", {"input": x}, keywords)


@st.composite
def fits(draw, dtypes=(*FLOATS, "int16")):
    x, axis = draw(lines(dtypes))
    samples, keywords = x.shape[axis], {"axis": axis}
    if x.dtype.kind == "c" or draw(st.booleans()):
        keywords["type"] = draw(st.sampled_from(["linear", "constant"]))
        keywords["bp"] = draw(
            st.just(0) | st.lists(st.integers(0, samples), min_size=1, max_size=3)
        )
        return Call("signal.detrend", {"data": x}, keywords)
    length = keywords["window_length"] = draw(st.integers(1, samples))
    keywords["polyorder"] = draw(st.integers(0, min(length - 1, 3)))
    keywords |= {"deriv": draw(st.integers(0, 3)), "delta": draw(st.sampled_from([1.0, 0.5]))}
    keywords |= {"mode": draw(st.sampled_from(["interp", "interp", *EDGES[1:]])), "cval": 2}
    return Call("signal.savgol_filter", {"x": x}, keywords)


@st.composite
def rankings(draw):
    rank = draw(st.integers(1, 3))
    x = draw(arrays(draw(shapes(rank, 14)), ["float32", "float64", "uint8", "int16", "int64"]))
    axes = draw(st.lists(st.sampled_from(range(rank)), min_size=1, unique=True))
    # As for weights, SciPy's reflections go wrong under a window far longer than the input.
    size = [draw(st.integers(1, min(6, *(x.shape[axis] for axis in axes)))) for _ in axes]
    footprint = noise(size, "uint8", draw(st.integers(0, 9))) > 0
    footprint.flat[-1] = True
    origin = draw(st.integers(-(min(size) // 2), (min(size) - 1) // 2))
    keywords = {"axes": axes, "origin": [origin, *[0] * (len(axes) - 1)]}
    name = draw(st.sampled_from(RANKINGS))
    if name.startswith("binary"):
        keywords |= {"iterations": draw(st.integers(1, 3)), "border_value": draw(st.booleans())}
        keywords |= {"structure": footprint, "brute_force": True, "axes": sorted(axes)}
        return Call(f"ndimage.{name}", {"input": x > 0}, keywords)
    keywords |= draw(st.sampled_from([{"size": size}, {"footprint": footprint}]))
    keywords |= {"mode": draw(st.sampled_from(EDGES)), "cval": draw(st.sampled_from([0, 2]))}
    if name == "percentile_filter":
        keywords["percentile"] = draw(st.integers(-100, 100))
    elif name != "median_filter" and not name.endswith("mum_filter"):
        # SciPy's dilation takes the parity of the wrong lengths, unless the axes are in order.
        keywords["axes"] = sorted(axes)
        x = x.astype("int16") if x.dtype == "uint8" else x
    return Call(f"ndimage.{name}", {"input": x}, keywords)


FAMILIES = {
    family.__name__: family()
    for family in (
        convolutions,
        rate_changes,
        recursions,
        weightings,
        smoothings,
        derivatives,
        fits,
        rankings,
    )
}
