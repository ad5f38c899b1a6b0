"""One filtering of an array, as plain data. Every function translates its arguments to this."""

import re
from collections.abc import Collection
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

from ._types import DType, Shape, Types, spectral_types, types_of

Method: TypeAlias = Literal["auto", "direct", "fft"]

# The quantities that have a value for each sample of a frame.
WHOLE_FRAMES = ("analytic", "samples")
CARD = re.compile(r"cuda(?::(\d+))?")


class Framing(NamedTuple):
    """The frames of spectra or of their inverse, under the names of the Rust library's settings."""

    length: int = 0
    hop: int = 0
    size: int = 0
    # "complex", "magnitude", "power", "cross", "analytic", or the "samples" without a transform.
    quantity: str = ""
    # The frames lie within the signal, once so many samples are added at its ends.
    before: int = 0
    after: int = 0
    detrend: str = ""
    # Complex samples and windows need this.
    is_two_sided: bool = False
    # The factors on the window, and on the outputs of all bins but 0 and that at half the rate.
    scale: float = 1.0
    interior: float = 1.0
    time_origin: int = 0
    bands: int = 0
    # Whether a line gives the mean of its frames, or an inverse divides by its squared windows.
    averages: bool = False

    @property
    def bins(self) -> int:
        return (
            self.size if self.is_two_sided or self.quantity in WHOLE_FRAMES else self.size // 2 + 1
        )


class Step(NamedTuple):
    """The settings, under the Rust library's names. The kind says what the array of taps holds:

    kernel     taps of the samples' rank, which broadcast against them along the other axes
    separable  a filter for each of the axes, joined; `lengths` parts them if there are several
    sections   second-order sections, joined, or such a row for each line
    recursive  a numerator and a denominator of `lengths`, likewise
    bands      a channelizer's prototype
    resample   a single 1, since the library designs the filter from `ratios`
    rank       the footprint of a window of `lengths`, flat, or one true value for all of its box
    spectra    a window, or one value for all of it, and then the weights of any bands
    inverse    the window of an overlap-add
    """

    kind: str
    axes: tuple[int, ...]
    dtype: str
    mode: str
    method: str = "auto"
    # Where host arrays are filtered: "auto", "cpu", "cuda" for the current GPU, or a number.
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
    # Whether a call should repay its plan's tables, since its taps may never come again.
    once: bool = False
    # Whether it is one of `ndimage`'s. `_weights` then sets the next three by the arrays.
    is_of_ndimage: bool = False
    # Whether taps of zero are no part of a window.
    skips_zeros: bool = False
    # For each axis, the exact sum of taps that a GPU sums by parts.
    gains: tuple[float, ...] = ()
    # Whether the arithmetic is in double precision for any types.
    is_double: bool = False
    # The state that a recursion leaves: "scipy" for `zi`, or a stream's that "begins" or "resumes".
    state: str = ""
    # The sample that a rank filter gives: the "median", or that of an "index" or a "percentile".
    rank: tuple[str, float] = ("median", 0)
    # Its constant edge, in the samples' own type.
    fill_bits: int = 0
    omits_nan: bool = False
    framing: Framing = Framing()
    # "sum" or "magnitude", if `lengths` go over the axes again for a second term, on a GPU.
    join: str = ""
    # A resampler's ratio, and the lowest and the highest that a stream may change it to.
    ratios: tuple[float, ...] = ()

    @property
    def is_spectral(self) -> bool:
        return self.kind in ("spectra", "inverse")

    @property
    def is_recursive(self) -> bool:
        return self.kind in ("sections", "recursive")

    @property
    def has_adjoint(self) -> bool:
        """Whether it is linear in its samples, and `_adjoints` has its gradient."""
        framing = self.framing
        if self.kind != "spectra":
            return self.kind not in ("rank", "bands", "resample") and not framing.averages
        is_plain = not (framing.detrend or framing.averages) and self.edge(0) == "constant"
        return framing.quantity in WHOLE_FRAMES or (framing.quantity == "complex" and is_plain)

    @property
    def runs_as_recursion(self) -> bool:
        return self.is_recursive and self.method == "auto" and self.shift is None

    def types(self, stored: DType, taps: DType) -> Types:
        """Those of its plan, for arrays of these."""
        if self.kind == "rank":
            return Types(self.dtype, "float64", self.dtype, self.dtype)
        if self.is_spectral:
            has_two_parts = self.framing.quantity not in ("magnitude", "power")
            is_inverse = self.kind == "inverse"
            gives_samples = is_inverse or self.framing.quantity == "samples"
            writes_two = self.framing.is_two_sided if gives_samples else has_two_parts
            return spectral_types(stored, taps, self.dtype, is_inverse, writes_two)
        is_plain_sum = self.kind in ("kernel", "separable", "resample") and self.padding is None
        flags = (self.is_double, self.runs_as_recursion, is_plain_sum)
        return types_of(stored, taps, self.dtype, *flags)

    @property
    def needs_host_taps(self) -> bool:
        """Whether planning it takes the values of the taps, and not just their shape."""
        is_plain = self.runs_as_recursion and not self.edges and self.padding is None
        is_of_sections = max(self.lengths, default=3) <= 3 and self.state in ("", "scipy")
        is_designed = self.is_recursive and not (is_plain and is_of_sections)
        return self.kind in ("rank", "resample") or self.is_spectral or is_designed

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
    card = CARD.fullmatch(name)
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
