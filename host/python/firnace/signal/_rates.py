"""Changes of rate. The filters are SciPy's designs, which it takes a second to import."""

import operator
from math import gcd
from typing import Any, Literal

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from .._cuts import reach
from .._dispatch import apply
from .._exceptions import NotOffered, differs
from .._geometry import length
from .._libraries import as_array, library_of
from .._limits import at_most, check_factors, check_taps
from .._memo import designed, frozen, memoized
from .._native import MOST_SECTIONS
from .._output import delivered, type_for
from .._padding import extended, part
from .._public import public
from .._ranges import converted
from .._recursion import filtered
from .._step import Method, Step, fill_of, one_of, running
from .._types import (
    HALVES,
    WIDE,
    Array,
    DType,
    Shape,
    chosen,
    inexact,
    is_complex,
    is_integer,
    name_of,
    promoted,
    sample_type,
)

# These names are `numpy.pad`'s, and the Rust library's are those of `scipy.ndimage`.
EXTRAPOLATIONS = {"antireflect": "odd", **{n: n for n in ("smooth", "antisymmetric", "line")}}
EDGES = {
    **EXTRAPOLATIONS,
    "constant": "constant",
    "edge": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "wrap": "wrap",
}
LEVELS = ("mean", "median", "minimum", "maximum")
# Extrapolation adds a period to each line.
LONGEST_PERIOD = 1 << 10
UNCHANGED = frozen(np.ones(1))


@public
def upfirdn(
    h: Array,
    x: Array,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: complex = 0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.upfirdn`."""
    h, x = as_array(h), as_array(x)
    types = (h.dtype, x.dtype, type_for(out, dtype))
    step = _upfirdn(h.shape, x.ndim, *types, up, down, axis, mode, cval, method, device)
    return _resampled(step, x, h, out)


@public
def resample_poly(
    x: Array,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: complex | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.resample_poly`."""
    x, given, taps_type = as_array(x), None, None
    if isinstance(window, list) or getattr(window, "ndim", 0) > 0:
        given = as_array(window)
        window, taps_type = tuple(given.shape), given.dtype
    types = (x.dtype, taps_type, type_for(out, dtype))
    step, taps = _resampler(x.ndim, *types, up, down, axis, window, padtype, cval, method, device)
    if taps is None:
        taps = library_of(given).cast(given, promoted(taps_type, inexact(step.dtype))) * step.up
    if padtype not in LEVELS or step.up == step.down:
        return _resampled(step, x, taps, out)

    if is_integer(name_of(x.dtype)):
        differs("SciPy subtracts the level in the samples' type")
    xp, library, floats = array_namespace(x), library_of(x), inexact(step.dtype)
    is_wide, has_two_parts = floats in WIDE, is_complex(name_of(x.dtype))
    x = library.cast(x, sample_type(is_wide=is_wide, has_two_parts=has_two_parts))
    (axis,) = step.axes
    if padtype == "median":
        level = library.median(x, axis)
    else:
        level = getattr(xp, padtype.removesuffix("imum"))(x, axis=axis, keepdims=True)
    y = apply(step._replace(dtype=floats), x - level, taps) + level
    return delivered(converted(y, step.dtype), out)


@public
def decimate(
    x: Array,
    q: int,
    n: int | None = None,
    ftype: Literal["iir", "fir"] | Any = "iir",
    axis: int = -1,
    zero_phase: bool = True,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.decimate`."""
    x, dtype = as_array(x), type_for(out, dtype)
    if q == 1:
        differs("SciPy may skip the filter at a factor of 1")
    # A system has a hash, but may change.
    translate = _decimator if isinstance(ftype, str) else _decimator.__wrapped__  # type: ignore[attr-defined]
    step, taps = translate(x.ndim, x.dtype, q, n, ftype, axis, zero_phase, dtype, method, device)
    return filtered(step, x, taps, out=out)


def _resampled(step: Step, x: Array, taps: Array, out: Array | None) -> Array:
    """The edges that extrapolate are samples added to a copy."""
    if (edge := step.edge(0)) not in EXTRAPOLATIONS.values():
        return apply(step, x, taps, out=out)
    (axis,), plain = step.axes, step._replace(edges=())
    if x.shape[axis] < 2:
        raise NotOffered("firnace extrapolates from two samples or more")
    # Whole periods leave the outputs in their places.
    period = step.down // gcd(step.up, step.down)
    added = -(-reach(step, 0, taps) // period) * period
    if period > max(x.shape[axis], LONGEST_PERIOD):
        raise NotOffered("firnace extrapolates no line that is shorter than such a decimation")
    first, count = added * step.up // step.down, length(step, x.shape[axis], taps.shape[0])
    y = apply(plain, extended(x, axis, added, added, edge, step.dtype), taps)
    return delivered(y[part(axis, first, first + count)], out)


def _at_rate(step: Step, up: int, down: int, mode: str, cval: Any) -> Step:
    check_factors(up=up, down=down)
    edge = EDGES[one_of("the edge mode", mode, EDGES)]
    fill = fill_of(cval if edge == "constant" else 0)
    if fill[1] and not is_complex(step.dtype):
        raise TypeError(f"cval is {cval}, but the result is real")
    step = step._replace(up=up, down=down)
    return step._replace(edges=(edge,), fill=fill) if edge != "constant" or any(fill) else step


def _check_row(shape: Shape, name: str) -> None:
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"{name} has the shape {(*shape,)}, but must be a row of taps")
    check_taps(shape[0])


@memoized
def _upfirdn(
    taps_shape: Shape,
    rank: int,
    taps_type: DType,
    stored: DType,
    dtype: DType | None,
    up: int,
    down: int,
    axis: int,
    mode: str,
    cval: Any,
    method: str,
    device: str | None,
) -> Step:
    _check_row(taps_shape, "h")
    axes, natural = (normalize_axis_index(axis, rank),), promoted(taps_type, stored, "float32")
    step = Step("separable", axes, chosen(dtype, natural), "full", **running(method, device))
    return _at_rate(step, int(up), int(down), mode.lower(), cval)


@designed
def _resampler(
    rank: int,
    stored: DType,
    taps_type: DType | None,
    dtype: DType | None,
    up: int,
    down: int,
    axis: int,
    window: Any,
    padtype: str,
    cval: Any,
    method: str,
    device: str | None,
) -> tuple[Step, NDArray[Any] | None]:
    """If the caller has the taps, `window` is their shape."""
    if up != int(up) or down != int(down):
        raise ValueError(f"up is {up} and down is {down}, but both must be whole numbers")
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval is for the padtype 'constant', not for {padtype!r}")
    one_of("padtype", padtype, (*EDGES, *LEVELS))
    natural = inexact(stored) if taps_type is None else promoted(taps_type, stored, "float32")
    if taps_type is not None and padtype in ("mean", "median"):
        natural = promoted(natural, inexact(stored))
    axes, divisor = (normalize_axis_index(axis, rank),), gcd(int(up), int(down)) or 1
    step = Step("separable", axes, chosen(dtype, natural), "same", **running(method, device))
    up, down = int(up) // divisor, int(down) // divisor
    if up == down == 1:
        step = step._replace(dtype=chosen(dtype, name_of(stored)), method="direct")
        return _at_rate(step, 1, 1, "constant", 0), UNCHANGED

    edge = "constant" if padtype in LEVELS else padtype
    step = _at_rate(step, up, down, edge, 0 if cval is None else cval)
    if taps_type is not None:
        _check_row(window, "window")
        return step, None
    return step, frozen(up * _lowpass(max(up, down), window))


def _lowpass(factor: int, window: Any) -> NDArray[np.float64]:
    """A windowed sinc of ten lobes each way, with a gain of 1. `firwin` takes twice as long."""
    from scipy.signal import get_window

    reach, cutoff = 10 * factor, 1 / factor
    taper = get_window(window, check_taps(2 * reach + 1), fftbins=False)
    taps: NDArray[np.float64] = cutoff * np.sinc(cutoff * np.arange(-reach, reach + 1.0)) * taper
    taps /= taps.sum()
    return taps


@designed
def _decimator(
    rank: int,
    stored: DType,
    q: int,
    n: int | None,
    ftype: Any,
    axis: int,
    zero_phase: bool,
    dtype: DType | None,
    method: str,
    device: str | None,
) -> tuple[Step, NDArray[Any]]:
    from scipy.signal import cheby1, dlti, firwin, zpk2sos

    q, n = operator.index(q), None if n is None else operator.index(n)
    check_factors(q=q)
    natural = name_of(stored)
    natural = "float64" if is_integer(natural) or natural in HALVES else natural
    lengths: Shape = ()
    if not isinstance(ftype, dlti):
        if one_of("ftype, unless it is a dlti,", ftype, ("iir", "fir")) == "fir":
            kind, taps = "separable", firwin(check_taps((20 * q if n is None else n) + 1), 1 / q)
        else:
            at_most("the order", n or 0, 2 * MOST_SECTIONS)
            kind, taps = "sections", cheby1(8 if n is None else n, 0.05, 0.8 / q, output="sos")
    else:
        roots, ratio = ftype.to_zpk(), ftype.to_tf()
        if roots.poles.size == 0:
            kind, taps = "separable", ratio.num / ratio.den
        elif np.iscomplex([*roots.poles, roots.gain]).any():
            # As in SciPy, whose padding depends on the form.
            kind, taps = "recursive", np.concatenate((ratio.num, ratio.den))
            lengths = (ratio.num.size, ratio.den.size)
        else:
            kind, taps = "sections", zpk2sos(roots.zeros, roots.poles, roots.gain)
        natural = natural if kind == "sections" else promoted(natural, taps.dtype)

    axes = (normalize_axis_index(axis, rank),)
    step = Step(kind, axes, chosen(dtype, natural), "causal", **running(method, device))
    if zero_phase:
        step = step._replace(padding="odd") if step.is_recursive else step._replace(mode="same")
    return step._replace(down=q, lengths=lengths), frozen(taps)
