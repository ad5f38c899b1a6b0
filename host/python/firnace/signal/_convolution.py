"""Convolutions and correlations of two arrays of one rank."""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.lib.array_utils import normalize_axis_tuple

from .._dispatch import apply
from .._exceptions import differs
from .._libraries import as_array, library_of, together
from .._limits import check_taps
from .._memo import memoized
from .._output import delivered, type_for
from .._public import public
from .._step import Method, Step, fill_of, one_of, running
from .._types import Array, DType, Shape, chosen, inexact, is_complex, is_integer, name_of, promoted

Mode: TypeAlias = Literal["full", "same", "valid", "causal"]
Boundary: TypeAlias = Literal["fill", "wrap", "symm"]
BOUNDARIES = {
    **dict.fromkeys(("fill", "pad"), "constant"),
    **dict.fromkeys(("wrap", "circular"), "wrap"),
    **dict.fromkeys(("symm", "symmetric"), "reflect"),
}


@public
def convolve(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    method: Method = "auto",
    *,
    dtype: DType | None = None,
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.convolve`. The added mode "causal" gives the first outputs of "full"."""
    return _combine(in1, in2, out, "convolve", mode, method, dtype, device)


@public
def correlate(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    method: Method = "auto",
    *,
    dtype: DType | None = None,
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.correlate`."""
    return _combine(in1, in2, out, "correlate", mode, method, dtype, device)


@public
def fftconvolve(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    axes: int | Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.fftconvolve`. A short filter is summed directly, unless `method` says no."""
    return _combine(in1, in2, out, "fftconvolve", mode, method, dtype, device, axes)


@public
def oaconvolve(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    axes: int | Sequence[int] | None = None,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.oaconvolve`. It is the same as `fftconvolve` here."""
    return _combine(in1, in2, out, "fftconvolve", mode, method, dtype, device, axes)


@public
def convolve2d(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    boundary: Boundary = "fill",
    fillvalue: complex = 0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.convolve2d`."""
    return _combine(
        in1, in2, out, "convolve2d", mode, method, dtype, device, None, boundary, fillvalue
    )


@public
def correlate2d(
    in1: Array,
    in2: Array,
    mode: Mode = "full",
    boundary: Boundary = "fill",
    fillvalue: complex = 0,
    *,
    dtype: DType | None = None,
    method: Method = "auto",
    device: str | None = None,
    out: Array | None = None,
) -> Array:
    """As `scipy.signal.correlate2d`."""
    return _combine(
        in1, in2, out, "correlate2d", mode, method, dtype, device, None, boundary, fillvalue
    )


class Combination(NamedTuple):
    step: Step
    # The step with the first operand as the taps, if that is the better way.
    swapped: Step | None
    # The part of the second operand that shows in the result, unless all does.
    part: tuple[slice, ...] | None


def _combine(
    in1: Array,
    in2: Array,
    out: Array | None,
    function: str,
    mode: str,
    method: str,
    dtype: DType | None,
    *others: Any,
) -> Array:
    settings: tuple[Any, ...] = (mode, method, type_for(out, dtype), *others)
    x, taps = as_array(in1), as_array(in2)
    if x.ndim == taps.ndim == 0:
        return delivered(_combine(x[None], taps[None], None, function, *settings)[0], out)
    is_numpy = type(x) is type(taps) is np.ndarray
    found = _translate(x.shape, x.dtype, taps.shape, taps.dtype, is_numpy, function, *settings)
    if isinstance(found, str):
        x, _ = together(x, taps)
        differs("SciPy has its own rules for empty arrays")
        return delivered(library_of(x).cast(x.reshape(-1)[:0], found), out)
    step, swapped, part = found
    if function == "correlate2d" and step.mode == "valid" and prod(x.shape) < prod(taps.shape):
        differs("SciPy conjugates the result where it swaps the operands")
    # As a tap, an infinity would give NaN. Only NumPy's values are free to look at.
    if swapped and (type(x) is not np.ndarray or np.isfinite(x).all()):
        if step.correlate:
            xp = array_namespace(taps)
            taps = xp.flip(xp.conj(taps) if is_complex(name_of(taps.dtype)) else taps)
        return apply(swapped, taps, x, out=out)
    return apply(step, x, taps if part is None else taps[part], out=out)


@memoized
def _translate(
    shape1: Shape,
    dtype1: DType,
    shape2: Shape,
    dtype2: DType,
    is_numpy: bool,
    function: str,
    mode: str,
    method: str,
    dtype: DType | None,
    device: str | None,
    given_axes: Any = None,
    boundary: str = "fill",
    fillvalue: Any = 0,
) -> Combination | str:
    """If the result has no elements, only its type."""
    rank, broadcasts, is_planar = len(shape1), function == "fftconvolve", function.endswith("2d")
    if len(shape2) != rank or (is_planar and rank != 2):
        need = "both must have two axes" if is_planar else "they must have the same number of axes"
        raise ValueError(f"the operands have the shapes {(*shape1,)} and {(*shape2,)}, but {need}")
    one_of("mode", mode, ("full", "same", "valid", "causal"))
    natural = promoted(dtype1, dtype2)
    if 0 in shape1 or 0 in shape2:
        if broadcasts:
            return chosen(dtype, "float64")
        if not is_planar or 0 in shape2:
            raise ValueError(f"an operand is empty: the shapes are {(*shape1,)} and {(*shape2,)}")

    axes = _axes(given_axes, shape1, shape2)
    # Along the others, SciPy's FFT methods only multiply.
    compared = [axis for axis in axes if not broadcasts or 1 not in (shape1[axis], shape2[axis])]
    if broadcasts and compared:
        natural = promoted(inexact(dtype1), inexact(dtype2))
    if mode == "valid" and not any(
        all(larger[axis] >= smaller[axis] for axis in compared)
        for larger, smaller in ((shape1, shape2), (shape2, shape1))
    ):
        raise ValueError(
            f"in mode 'valid' one operand must cover the other, but the shapes are {(*shape1,)} "
            f"and {(*shape2,)}"
        )

    result = chosen(dtype, natural)
    edge = BOUNDARIES[one_of("boundary", boundary, BOUNDARIES)]
    fill = _fill(fillvalue, natural) if edge == "constant" else (0.0, 0.0)
    step = Step("kernel", (), result, mode, **running(method, device))._replace(
        correlate=function.startswith("correlate"),
        once=is_numpy,
    )

    def along(step: Step, shape: Shape, taps: Shape) -> Step:
        # One sample against many taps is a product, which need not pass the check of "valid".
        is_product = broadcasts and mode == "valid"
        filtered = [a for a in axes if taps[a] > 1 and not (is_product and shape[a] == 1)]
        return step._replace(axes=tuple(filtered or axes[-1:]))

    step, swapped, part = along(step, shape1, shape2), None, None
    if is_planar and mode != "valid":
        step = step._replace(edges=(edge,) * len(step.axes), fill=fill)
    if (
        (mode == "valid" or (mode == "full" and edge == "constant" and not any(fill)))
        and prod(shape2) > prod(shape1) > 0
        and prod(shape2[axis] for axis in axes) >= prod(shape1[axis] for axis in axes)
    ):
        swapped = along(step._replace(correlate=False, edges=()), shape2, shape1)
    check_taps(prod((shape1 if swapped else shape2)[axis] for axis in axes))
    if mode == "same" and function == "correlate2d":
        origins = tuple(-1 if shape2[axis] % 2 == 0 else 0 for axis in step.axes)
        step = step._replace(mode="centered", origins=origins)
    if mode == "same" and any(shape1[a] < shape2[a] for a in range(rank) if a not in axes):
        part = tuple(
            slice((n - 1) // 2, (n + 1) // 2) if a not in axes and shape1[a] == 1 else slice(None)
            for a, n in enumerate(shape2)
        )
    return Combination(step, swapped, part)


def _axes(given: Any, shape1: Shape, shape2: Shape) -> list[int]:
    """Those to convolve along. The operands must broadcast along the others."""
    rank = len(shape1)
    try:
        axes = sorted(normalize_axis_tuple(range(rank) if given is None else given, rank, "axes"))
    except TypeError as error:
        raise ValueError(f"axes is {given!r}, but must be one integer or several") from error
    if not axes:
        raise ValueError("axes is empty, but must name at least one axis")
    for axis, lengths in enumerate(zip(shape1, shape2, strict=True)):
        if axis not in axes and lengths[0] != lengths[1] and 1 not in lengths:
            raise ValueError(
                f"the shapes {(*shape1,)} and {(*shape2,)} do not broadcast along axis {axis}"
            )
    return axes


def _fill(value: Any, natural: str) -> tuple[float, float]:
    """SciPy gives it the result's type first."""
    value = np.asarray(value)
    if value.size != 1 or (np.iscomplexobj(value) and not is_complex(natural)):
        raise ValueError(f"fillvalue is {value}, but must be one number that {natural} can hold")
    return fill_of((value.astype(natural) if is_integer(natural) else value).item())
