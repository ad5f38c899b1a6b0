"""The arguments that the filters share: the output, the edges, and settings for each axis."""

import operator
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._dispatch import apply
from .._exceptions import TRUNCATES, differs
from .._libraries import HOST
from .._output import delivered
from .._step import Step, fill_of, running
from .._types import HALVES, Array, DType, chosen, is_complex, is_integer, name_of, promoted

T = TypeVar("T")
# One value for all the filtered axes, or one for each.
Each: TypeAlias = T | Sequence[T]
SINGLE_VALUES = (str, int, float, type(None))
EDGES = {
    **{name: name for name in ("reflect", "constant", "nearest", "mirror", "wrap")},
    "grid-mirror": "reflect",
    "grid-constant": "constant",
    "grid-wrap": "wrap",
}


def result_type(x: Array, weights: Array | None, output: Any, dtype: DType | None) -> str:
    natural = name_of(x.dtype)
    if weights is not None and is_complex(name_of(weights.dtype)):
        natural = promoted(natural, "complex64")
    if output is None:
        return chosen(dtype, natural)
    is_array = _is_array(output)
    try:
        name = name_of(output.dtype if is_array else output)
    except NotImplementedError as error:
        if isinstance(output, str) and np.dtype(output).kind not in "fc":
            raise RuntimeError(f"output is {output!r}, which is not a type of numbers") from error
        raise
    if isinstance(output, str | np.dtype) and name != "bfloat16" and not np.dtype(output).isnative:
        differs("SciPy keeps a foreign byte order")
    if name in HALVES or is_complex(name) != is_complex(natural):
        differs("SciPy may refuse such a type of output")
    if dtype is not None and name_of(dtype) != name:
        raise ValueError(f"output has the type {name}, but dtype is {name_of(dtype)}")
    if is_array and tuple(output.shape) != tuple(x.shape):
        raise RuntimeError(f"output has the shape {(*output.shape,)}, but must have {(*x.shape,)}")
    if is_complex(natural) and not is_complex(name):
        if is_array or isinstance(output, str):
            raise RuntimeError(f"the result is complex, but output has the type {name}")
        # Programs filter warnings by their first words, so those are SciPy's.
        words = "promoting specified output dtype to complex"
        warnings.warn(f"{words}, since {name} cannot hold the result", stacklevel=4)
        return promoted(name, "complex64")
    return name


def rounded(result: str) -> str:
    """For a result with fractions. Noting the difference early saves work that would go unused."""
    if is_integer(result):
        differs(TRUNCATES)
    return result


def _is_array(output: Any) -> bool:
    return not isinstance(output, type | np.dtype) and hasattr(output, "shape")


def filtered(step: Step, x: Array, taps: Array, output: Any) -> Array:
    """Applies the step, into `output` if that is an array."""
    if x.ndim == 0:
        return stored_in(apply(step, x[None], taps).reshape(()), output)
    return apply(step, x, taps, out=output if output is not None and _is_array(output) else None)


def note_reuse(x: Array, output: Any) -> None:
    """For a filter that reads its input several times."""
    if type(x) is np.ndarray and isinstance(output, np.ndarray) and HOST.may_overlap(x, output):
        differs("SciPy overwrites the input before it has read all that it needs")


def stored_in(result: Array, output: Any) -> Array:
    """`output` with the result in it, if that is an array."""
    return delivered(result, output) if _is_array(output) else result


def centered(
    kind: str,
    axes: Sequence[int],
    origins: Sequence[Any],
    modes: Sequence[Any],
    cval: Any,
    stored: DType,
    result: str,
    method: str,
    device: str | None,
) -> Step:
    edges = tuple(edge_of(mode) for mode in modes)
    fill = fill_of(cval) if "constant" in edges else (0.0, 0.0)
    if fill[1] and not is_complex(name_of(stored)):
        raise ValueError(f"cval is {cval}, but the input is real")
    return Step(kind, tuple(axes), result, "centered", **running(method, device))._replace(
        origins=tuple(map(operator.index, origins)), edges=edges, fill=fill, is_of_ndimage=True
    )


@cache
def cross(rank: int) -> Array:
    """The footprint of a sample and its nearest neighbours."""
    return np.asarray(abs(np.indices((3,) * rank) - 1).sum(0) <= 1)


def edge_of(mode: Any) -> str:
    if not isinstance(mode, str) or mode not in EDGES:
        raise RuntimeError(f"mode is {mode!r}, but must be one of {list(EDGES)}")
    return EDGES[mode]


def check_origin(origin: int, taps: int) -> None:
    if not -(taps // 2) <= origin <= (taps - 1) // 2:
        raise ValueError(f"origin {origin} lies outside a filter of {taps} taps")


def axes_of(axes: Any, rank: int) -> tuple[int, ...]:
    if type(axes) is int:
        return (normalize_axis_index(axes, rank, "axes"),)
    return tuple(range(rank)) if axes is None else normalize_axis_tuple(axes, rank, "axes")


def for_each(name: str, value: Any, count: int) -> list[Any]:
    if isinstance(value, SINGLE_VALUES) or not np.iterable(value):
        return [value] * count
    if len(values := list(value)) != count:
        raise RuntimeError(f"{name} has {len(values)} values, but {count} axes are filtered")
    return values
