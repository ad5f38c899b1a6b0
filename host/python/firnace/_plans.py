"""Filters that are kept for repeated calls."""

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ._cache import Cache
from ._integers import terms_of
from ._launch import new_plan, place_of, settled
from ._libraries import HOST, Dask, as_array, has_gradient, library_of, refuse_gradient
from ._limits import check_factors, check_taps
from ._memo import frozen
from ._nonfinite import stand_in
from ._output import type_for
from ._public import public_method
from ._recursion import filtered
from ._step import Method, Step, fill_of, one_of, running
from ._stream import Stream
from ._types import Array, DType, chosen, is_complex, name_of, promoted
from .signal._recursive import sections_of

MODES = ("full", "same", "valid", "causal", "centered")
EDGES = ("constant", "nearest", "reflect", "mirror", "wrap")


class _Filter:
    """What a plan, a channelizer and a resampler share."""

    @public_method
    def _describe(self, step: Step, taps: Array, dtype: DType | None) -> None:
        taps = as_array(taps)
        if taps.ndim != 1 or taps.shape[0] == 0:
            raise ValueError(f"the taps have the shape {(*taps.shape,)}, but must be a row")
        check_taps(taps.shape[0])
        check_factors(up=step.up, down=step.down)
        library = library_of(taps)
        if isinstance(library, Dask):
            raise TypeError("a plan takes no Dask array as its taps: compute them first")
        if step.kind == "bands" or not (
            getattr(taps, "requires_grad", False) or has_gradient(taps)
        ):
            refuse_gradient(taps)
            taps = settled(step, taps)
            taps = frozen(taps) if type(taps) is np.ndarray else taps
        self._step, self._taps, self._cache = step, taps, Cache()
        self._dtype = None if dtype is None else name_of(dtype)
        if library_of(taps) is HOST:
            # So the Rust library refuses bad settings now. A call may round them further.
            step = step._replace(axes=(0,), dtype="complex128")
            new_plan(step, "complex128", stand_in(step, taps), taps.shape, "cpu")

    def _pickled(self, make: Callable[..., Self], taps: Array, **settings: Any) -> tuple[Any, ...]:
        """A call by public names only, so that every later version can load it."""
        step = self._step
        device = step.place if isinstance(step.place, str) else f"cuda:{step.place}"
        settings.update(dtype=self._dtype, device=device)
        if not step.ratios:
            settings.update(down=step.down, shift=step.shift)
        return partial(make, **settings), (taps,)

    def _step_for(self, stored: DType, rank: int, axis: int) -> Step:
        return _placed(self._step, stored, self._taps.dtype, self._dtype, rank, axis)

    def _apply(self, x: Array, axis: int, out: Array | None) -> Array:
        x, dtype = as_array(x), type_for(out, self._dtype)
        step = _placed(self._step, x.dtype, self._taps.dtype, dtype, x.ndim, axis)
        return filtered(step, x, self._taps, self._cache, out)

    @public_method
    def _explain(self, x: Array, axis: int) -> str:
        x = as_array(x)
        step, taps = self._step_for(x.dtype, x.ndim, axis), settled(self._step, self._taps)
        step = terms_of(step, x, taps, x.shape)[0].step
        card = library_of(x).card(x)
        card = library_of(taps).card(taps) if card is None else card
        taps = stand_in(step, taps) if library_of(taps) is HOST else taps
        plan = new_plan(step, x.dtype, taps, taps.shape, place_of(step, card))
        return plan.explain(x.shape, card is not None)


@lru_cache(1024)
def _placed(
    step: Step, stored: DType, taps_type: DType, dtype: str | None, rank: int, axis: int
) -> Step:
    natural = promoted(stored, "float32")
    if is_complex(name_of(taps_type)) or step.shift is not None or step.bands or step.fill[1]:
        natural = promoted(natural, "complex64")
    return step._replace(axes=(normalize_axis_index(axis, rank),), dtype=chosen(dtype, natural))


class Plan(_Filter):
    """A filter along one axis, with the settings of the Rust library's `Fir`.

    mode       "full", "same", "valid", "causal", or "centered" as in `scipy.ndimage`, at `origin`
    edge       "constant" (of `cval`), "nearest", "reflect", "mirror" or "wrap"
    correlate  Reverses and conjugates the taps
    up, down   A change of rate, as in `upfirdn`
    shift      Multiplies sample n by `exp(2j * pi * shift * n)` before the filter
    dtype      That of the result, which otherwise has the samples' precision, whatever the taps'

    Taps on the host are copied. Those on a GPU, or that require a gradient, are read by each call.
    """

    def __init__(
        self,
        taps: Array,
        *,
        mode: Literal["full", "same", "valid", "causal", "centered"] = "same",
        origin: int = 0,
        edge: Literal["constant", "nearest", "reflect", "mirror", "wrap"] = "constant",
        cval: complex = 0,
        correlate: bool = False,
        up: int = 1,
        down: int = 1,
        shift: float | None = None,
        dtype: DType | None = None,
        method: Method = "auto",
        device: str | None = None,
    ) -> None:
        if (origin and mode != "centered") or (cval and edge != "constant"):
            raise ValueError("origin is for the mode 'centered', and cval for the edge 'constant'")
        step = Step("separable", (), "", one_of("mode", mode, MODES), **running(method, device))
        step = step._replace(
            origins=(operator.index(origin),),
            edges=(one_of("edge", edge, EDGES),),
            fill=fill_of(cval),
            correlate=bool(correlate),
            up=operator.index(up),
            down=operator.index(down),
            shift=None if shift is None else float(shift),
        )
        self._describe(step, taps, dtype)

    @classmethod
    def sections(
        cls,
        sos: Array,
        *,
        edge: Literal["constant", "nearest"] = "constant",
        down: int = 1,
        shift: float | None = None,
        dtype: DType | None = None,
        method: Method = "auto",
        device: str | None = None,
    ) -> Self:
        """A recursive filter with the results of `sosfilt`.

        It starts from rest, or with the edge "nearest" in the steady state of the first sample.
        """
        step = Step("sections", (), "", "causal", **running(method, device))._replace(
            edges=(one_of("edge", edge, EDGES[:2]),),
            down=operator.index(down),
            shift=None if shift is None else float(shift),
        )
        plan, sos = cls.__new__(cls), sections_of(sos)
        if sos.ndim > 1:
            raise ValueError("a plan takes one filter's sections; sosfilt takes one for each line")
        plan._describe(step, sos, dtype)
        return plan

    @public_method
    def __call__(self, x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
        """Filters every line of `x` along `axis`."""
        return self._apply(x, axis, out)

    def explain(self, x: Array, axis: int = -1) -> str:
        """The device, the method and the kernel that such a call takes. The wording may change."""
        return self._explain(x, axis)

    def stream(self, axis: int = -1) -> Stream:
        """Starts a signal that arrives in chunks along `axis`. The other axes are its channels."""
        return Stream(
            self._step_for,
            self._taps,
            axis,
            self if self._step.kind == "sections" and self._step.method == "auto" else None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        step = self._step
        if step.kind == "sections":
            return self._pickled(
                self.sections, self._taps.reshape(-1, 6), edge=step.edges[0], method=step.method
            )
        return self._pickled(
            type(self),
            self._taps,
            mode=step.mode,
            origin=step.origins[0],
            edge=step.edges[0],
            cval=complex(*step.fill),
            correlate=step.correlate,
            up=step.up,
            method=step.method,
        )


class Channelizer(_Filter):
    """Splits a signal into `bands`, with one real `prototype` filter.

    Band b is the signal shifted by `-b / bands` turns a sample, filtered, and decimated to every
    `down`-th output. The other keywords are those of a `Plan`.
    """

    def __init__(
        self,
        prototype: Array,
        bands: int,
        *,
        down: int | None = None,
        mode: Literal["full", "same", "valid", "causal"] = "causal",
        shift: float | None = None,
        dtype: DType | None = None,
        device: str | None = None,
    ) -> None:
        prototype = as_array(prototype)
        if is_complex(name_of(prototype.dtype)):
            raise ValueError(f"a channelizer takes real taps, not {prototype.dtype}")
        check_factors(bands=bands)
        step = Step("bands", (), "", one_of("mode", mode, MODES[:-1]), **running("auto", device))
        step = step._replace(
            bands=operator.index(bands),
            down=operator.index(bands if down is None else down),
            shift=None if shift is None else float(shift),
        )
        self._describe(step, prototype, dtype)

    @public_method
    def __call__(self, x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
        """The frames take the place of `axis`. A new last one has the bands, in an FFT's order."""
        return self._apply(x, axis, out)

    def explain(self, x: Array, axis: int = -1) -> str:
        """As `Plan.explain`."""
        return self._explain(x, axis)

    def stream(self) -> Stream:
        """Starts a signal that arrives in chunks."""
        return Stream(self._step_for, self._taps, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._pickled(type(self), self._taps, bands=self._step.bands, mode=self._step.mode)


class Resampler(_Filter):
    """Changes the sample rate by any `ratio`, which is the new rate over the old.

    Aliases and images stay under -120 dB, and output m belongs to the time of sample `m / ratio`.
    A stream may change the ratio within `limits`, which by default lie 1% to either side. The
    filter is flat to 91% of the lowest Nyquist frequency that those allow. The other keywords are
    those of a `Plan`.
    """

    def __init__(
        self,
        ratio: float,
        *,
        limits: tuple[float, float] | None = None,
        edge: Literal["constant", "nearest", "reflect", "mirror", "wrap"] = "constant",
        dtype: DType | None = None,
        device: str | None = None,
    ) -> None:
        ratio = float(ratio)
        lowest, highest = (0.99 * ratio, 1.01 * ratio) if limits is None else limits
        step = Step("resample", (), "", "same", **running("auto", device))._replace(
            edges=(one_of("edge", edge, EDGES),), ratios=(ratio, float(lowest), float(highest))
        )
        self._describe(step, np.ones(1), dtype)

    @public_method
    def __call__(self, x: Array, axis: int = -1, *, out: Array | None = None) -> Array:
        """Resamples every line of `x` along `axis`, to `ratio` times its length, rounded up."""
        return self._apply(x, axis, out)

    def explain(self, x: Array, axis: int = -1) -> str:
        """As `Plan.explain`."""
        return self._explain(x, axis)

    def stream(self, axis: int = -1) -> Stream:
        """As `Plan.stream`. `Stream.set_ratio` changes the ratio."""
        return Stream(self._step_for, self._taps, axis)

    def __reduce__(self) -> tuple[Any, ...]:
        ratio, *limits = self._step.ratios
        return self._pickled(type(self), ratio, limits=tuple(limits), edge=self._step.edges[0])
