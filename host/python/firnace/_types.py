"""Element types, by NumPy's names, whichever library an array is of."""

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._exceptions import NotOffered

# An array of NumPy, CuPy, PyTorch or Dask. As an argument, also what `numpy.asarray` takes.
Array: TypeAlias = Any
# A dtype of any of those libraries, or what `numpy.dtype` takes.
DType: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

HALVES = ("float16", "bfloat16")
SINGLES = ("float32", "complex64")
# Those that a plan in float32 converts as it loads and stores them.
NARROW = ("uint8", "int8", "uint16", "int16", *HALVES)
# Those whose values need double precision.
WIDE = ("uint32", "int32", "uint64", "int64", "float64", "complex128")
KNOWN = ("bool", *SINGLES, *NARROW, *WIDE)


@cache
def name_of(dtype: DType) -> str:
    if dtype.__class__.__module__ == "torch" or (isinstance(dtype, str) and dtype in KNOWN):
        name = str(dtype).removeprefix("torch.")
    else:
        name = np.dtype(dtype).name
    if name not in KNOWN:
        raise NotOffered(f"firnace has no arithmetic in the type {name}")
    return name


def is_complex(name: str) -> bool:
    return name.startswith("complex")


def is_integer(name: str) -> bool:
    return name == "bool" or "int" in name


@cache
def promoted(*dtypes: DType) -> str:
    """NumPy's result type. It has no bfloat16, which yields to larger types as float16 does."""
    names = {name_of(dtype) for dtype in dtypes}
    name = np.result_type(*(name.replace("bfloat", "float") for name in names)).name
    if name == "float16" and "bfloat16" in names:
        return "float32" if "float16" in names else "bfloat16"
    return name


def inexact(dtype: DType) -> str:
    """The type that an FFT of such an array has the precision of."""
    name = name_of(dtype)
    return "float64" if is_integer(name) else "float32" if name in HALVES else name


def sample_type(*, is_wide: bool, has_two_parts: bool) -> str:
    return (("float32", "complex64"), ("float64", "complex128"))[is_wide][has_two_parts]


def state_type(result: str) -> str:
    """That of a recursion's arithmetic."""
    return sample_type(is_wide=True, has_two_parts=is_complex(result))


def chosen(dtype: DType | None, natural: str) -> str:
    """The type of a result that is `natural` unless the caller gave a `dtype`."""
    name = natural if dtype is None else name_of(dtype)
    if is_complex(natural) and not is_complex(name):
        raise TypeError(f"the result is complex, so dtype cannot be {name}")
    return name


class Types(NamedTuple):
    """Those of a plan's arithmetic, of its taps on a GPU, and of the arrays that it takes."""

    samples: str
    taps: str
    reads: str
    writes: str


@cache
def types_of(
    stored: DType,
    taps: DType,
    result: str,
    is_double: bool,
    is_recursion: bool,
    is_plain_sum: bool,
) -> Types:
    name, is_wide = name_of(stored), is_double or name_of(stored) in WIDE or result in WIDE
    samples, taps_type, reads = (
        sample_type(is_wide=is_wide, has_two_parts=is_complex(like))
        for like in (result, name_of(taps), name)
    )
    taps_type = state_type(name_of(taps)) if is_recursion else taps_type
    if is_wide and (is_recursion or is_plain_sum):
        # The types that a plan in double precision can convert as it loads them.
        integers = () if is_complex(result) else tuple(filter(is_integer, NARROW))
        widens = (*SINGLES, *(NARROW if is_recursion else integers))
        reads = name if name in widens else "float32" if name in NARROW else reads
        is_stored = result in SINGLES or (result in integers and not is_recursion)
        return Types(samples, taps_type, reads, result if is_stored else samples)
    if samples != "float32":
        return Types(samples, taps_type, reads, samples)
    return Types(samples, taps_type, *(end if end in NARROW else samples for end in (name, result)))


@cache
def spectral_types(
    stored: DType, window: DType, result: str, is_inverse: bool, writes_complex: bool
) -> Types:
    name = name_of(stored)
    is_wide = name in WIDE or result in WIDE
    reads, writes = (
        sample_type(is_wide=is_wide, has_two_parts=has_two_parts)
        for has_two_parts in (is_inverse or is_complex(name), writes_complex)
    )
    taps = state_type(name_of(window))
    if is_inverse:
        return Types(writes, taps, reads, writes)
    is_read = name in SINGLES or (name in NARROW and not is_wide)
    return Types(reads, taps, name if is_read else reads if name in WIDE else "float32", writes)
