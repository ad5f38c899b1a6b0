"""One filtering of an array, as plain data. Every function translates its arguments to this."""

import re
from collections.abc import Collection
from enum import IntEnum
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

from ._types import DType, Shape, Types, types_of

Method: TypeAlias = Literal["auto", "direct", "fft"]


class Gradients(IntEnum):
    NONE = 0
    SAMPLES = 1
    BOTH = 2


class Step(NamedTuple):
    """The settings, under the Rust library's names. The kind says what the array of taps holds:

    kernel     taps of the samples' rank, which broadcast against them along the other axes
    separable  a filter for each of the axes, joined; `lengths` parts them if there are several
    sections   second-order sections, joined, or such a row for each line
    recursive  a numerator and a denominator of `lengths`, likewise
    bands      a channelizer's prototype
    rank       the footprint of a window of `lengths`, flat, or one true value for all of its box
    """

    kind: str
    axes: tuple[int, ...]
    dtype: str
    mode: str
    method: str = "auto"
    # Where host arrays are filtered: "auto", "cpu", "cuda" for the current card, or a number.
    place: str | int = "auto"
    # One for each axis, if any.
    origins: tuple[int, ...] = ()
    edges: tuple[str, ...] = ()
    # The two parts of a constant edge. Without `edges`, both are 0.
    fill: tuple[float, float] = (0.0, 0.0)
    correlate: bool = False
    up: int = 1
    down: int = 1
    outputs: tuple[int, int] | None = None
    shift: float | None = None
    lengths: tuple[int, ...] = ()
    # Any padding, even "none", means zero phase.
    padding: str | None = None
    padlen: int | None = None
    bands: int = 0
    # Whether other calls give the rest of the result, and a plateau must be level across all.
    in_chunks: bool = False
    # Whether it is one of `ndimage`'s. `_weights` then sets the next three by the arrays.
    is_of_ndimage: bool = False
    # Whether taps of zero are no part of a window.
    skips_zeros: bool = False
    # For each axis, the exact sum of taps that a card sums by parts.
    gains: tuple[float, ...] = ()
    # Whether the arithmetic is in double precision for any types.
    is_double: bool = False
    gradients: int = Gradients.NONE
    # The state that a recursion leaves: "scipy" for `zi`, or a stream's that "begins" or "resumes".
    state: str = ""
    # The sample that a rank filter gives: the "median", or that of an "index" or a "percentile".
    rank: tuple[str, float] = ("median", 0)
    # Its constant edge, in the samples' own type.
    fill_bits: int = 0
    omits_nan: bool = False

    @property
    def is_recursive(self) -> bool:
        return self.kind in ("sections", "recursive")

    @property
    def runs_as_recursion(self) -> bool:
        return self.is_recursive and self.method == "auto" and self.shift is None

    def types(self, stored: DType, taps: DType) -> Types:
        """Those of its plan, for arrays of these."""
        if self.kind == "rank":
            return Types(self.dtype, "float64", self.dtype, self.dtype)
        flags = (self.is_double, self.runs_as_recursion, self.is_of_ndimage)
        return types_of(stored, taps, self.dtype, *flags)

    @property
    def needs_host_taps(self) -> bool:
        """Whether planning it takes the values of the taps, and not just their shape."""
        is_plain = self.runs_as_recursion and not self.edges and self.padding is None
        is_of_sections = max(self.lengths, default=3) <= 3 and self.state in ("", "scipy")
        return self.kind == "rank" or (self.is_recursive and not (is_plain and is_of_sections))

    def edge(self, number: int) -> str:
        return self.edges[number] if self.edges else "constant"

    def taps_along(self, number: int, taps_shape: Shape) -> int:
        if self.kind == "kernel":
            return taps_shape[self.axes[number]]
        return self.lengths[number] if self.lengths else taps_shape[0]


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {list(choices)}")
    return value


def running(method: str, device: object) -> dict[str, Any]:
    """The fields for the keywords that every function has."""
    name = "auto" if device is None else str(device)
    card = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not card and name not in ("auto", "cpu"):
        raise ValueError(f"device is {device!r}, but must be 'cpu', 'cuda' or such as 'cuda:1'")
    return {
        "method": one_of("method", method, ("auto", "direct", "fft")),
        "place": int(card[1]) if card and card[1] else name,
    }


def fill_of(value: Any) -> tuple[float, float]:
    if isinstance(value, Integral):
        # A float would round a large integer.
        return int(value), 0.0
    number = complex(value)
    return number.real, number.imag
