"""A signal that arrives in chunks."""

import operator
from collections.abc import Callable
from math import prod
from typing import Any, cast

import numpy as np

from . import _native
from ._integers import Term, terms_of, total
from ._launch import arranged, place_of, reclaiming, settled, widened
from ._libraries import (
    CardLibrary,
    Dask,
    Torch,
    as_array,
    library_of,
    moveaxis,
    refuse_gradient,
    together,
)
from ._nonfinite import stand_in
from ._public import public_method
from ._ranges import converted
from ._step import Step
from ._types import Array, DType, Shape, name_of, types_of

# For the error bound of a transform, which takes no more of a chunk than this.
LONGEST_TRANSFORM = 1 << 30


class Stream:
    """A filter in the middle of a signal. Only the `stream` method of a filter makes one.

    The outputs of `push` and of a last `flush`, joined, are those of one call on the whole signal.
    The first chunk fixes the library, the device, the type and the channels of all the others.
    A stream of sections can be copied and pickled.
    """

    def __init__(
        self, step_for: Callable[[DType, int, int], Step], taps: Array, axis: int, plan: Any = None
    ) -> None:
        self._step_for, self._taps, self._axis, self._plan = step_for, taps, axis, plan
        self._state: _State | None = None
        # The calls of `set_ratio` before the first chunk.
        self._glides: list[tuple[float, int]] = []

    @public_method
    def push(self, chunk: Array) -> Array:
        """Takes the next chunk, of any length, and gives the outputs that no later one changes."""
        self._state, lines = self._take(chunk)
        return self._state.advance(lines)

    @public_method
    def flush(self) -> Array:
        """Ends the signal, gives its remaining outputs, and is then ready for another."""
        if self._state is None:
            raise ValueError("there is nothing to flush before the first chunk")
        return self._state.advance(None)

    @property
    def delay(self) -> float:
        """The latency in outputs. In the mode "same", so many are held back until the flush."""
        return self._running().delay()

    def set_ratio(self, ratio: float, glide: int = 0) -> None:
        """Moves a `Resampler`'s stream to another ratio, evenly over the next `glide` outputs."""
        if operator.index(glide) < 0:
            raise ValueError(f"glide is {glide}, but must not be negative")
        self._running().set_ratio(ratio, glide)
        if self._state is None:
            self._glides.append((ratio, glide))

    def _running(self) -> _native.Stream:
        """Before the first chunk, a stream on the CPU stands in."""
        if self._state:
            return self._state.natives[0]
        step = self._step_for(np.dtype("float32"), 1, 0)._replace(place="cpu")
        taps = library_of(self._taps).to_host(self._taps)
        return self._started(step, np.empty(0, "float32"), taps).natives[0]

    def _started(self, step: Step, lines: Array, taps: Array) -> "_State":
        state = _State(step, lines, taps)
        for glide in self._glides:
            state.natives[0].set_ratio(*glide)
        return state

    def explain(self, chunk: Array) -> str:
        """Says where and how such a chunk would be filtered, as `Plan.explain` does."""
        state, lines = self._take(chunk)
        return state.natives[0].explain(lines.shape[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        if self._plan is None:
            raise TypeError(
                "a stream of taps cannot be copied or pickled: start another from its plan"
            )
        saved = None
        if state := self._state:
            # For each channel: SciPy's state, and then the count of NaNs still to give.
            pushed, reals = state.natives[0].snapshot()
            empty = state.library.empty((*state.channels, 0), str(state.kind["type"]), state.like)
            chunk = moveaxis(empty, -1, self._axis)
            saved = {"version": 1, "chunk": chunk, "pushed": pushed, "state": reals}
        return self._plan.stream, (self._axis,), saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._state, _ = self._take(saved["chunk"])
        self._state.natives[0].restore(saved["pushed"], saved["state"])

    def _take(self, chunk: Array) -> tuple["_State", Array]:
        chunk = as_array(chunk)
        refuse_gradient(chunk)
        library = library_of(chunk)
        if isinstance(library, Torch) and library.is_recording(chunk):
            raise RuntimeError("PyTorch cannot trace or transform a stream, whose place changes")
        if isinstance(library, Dask):
            raise TypeError("a stream takes no Dask array: push its chunks, or call the plan on it")
        if type(self._taps) is not np.ndarray:
            refuse_gradient(self._taps)
            chunk, _ = together(chunk, self._taps)
        step = self._step_for(chunk.dtype, chunk.ndim, self._axis)
        if step.bands and chunk.ndim != 1:
            raise ValueError(f"the chunk has {chunk.ndim} axes, but a channelizer streams one")
        lines = moveaxis(chunk, step.axes[0], -1)
        state = self._state or self._started(step, lines, settled(step, self._taps))
        if _kind_of(lines) != state.kind:
            raise ValueError(f"the first chunk had {state.kind}, but this has {_kind_of(lines)}")
        return state, lines


def _kind_of(lines: Array) -> dict[str, object]:
    library = library_of(lines)
    return {
        "library": type(library).__name__,
        "card": library.card(lines),
        "type": name_of(lines.dtype),
        "channels": tuple(lines.shape[:-1]),
    }


class _State:
    """The Rust library's streams, one for each term, on lines that have time as their last axis."""

    def __init__(self, step: Step, lines: Array, taps: Array) -> None:
        self.step, self.kind = step, _kind_of(lines)
        self.channels: Shape = tuple(lines.shape[:-1])
        self.library = cast("CardLibrary", library_of(lines))
        self.card, self.like = self.library.card(lines), self.library.empty((0,), "uint8", lines)
        self.place = place_of(step, self.card)
        usable = stand_in(step, taps) if type(taps) is np.ndarray else taps
        self.has_nan_taps = usable is not taps
        self.terms = terms_of(step._replace(axes=(0,)), lines, usable, (LONGEST_TRANSFORM,))
        # The history lives on one CUDA stream, whichever is current later.
        self.queue = None if self.card is None else self.library.lasting_stream(self.card)
        self.natives = [self._start(term, lines.dtype) for term in self.terms]

    def _start(self, term: Term, stored: DType) -> _native.Stream:
        step = term.step
        types = types_of(stored, term.taps.dtype, step.dtype, step.is_double, False, False)
        # A stream takes plain samples.
        types = types._replace(reads=types.samples, writes=types.samples)
        self.sample_type, taps = types.samples, arranged(step, types, term.taps)
        given = widened(step, taps) if type(taps) is np.ndarray else self.library.address(taps)
        self._join()
        settings = ((step, types, taps.shape), given, prod(self.channels), self.place, self.queue)
        native = reclaiming(self.place, _native.Stream, *settings)
        self._join()
        return native

    def _join(self) -> None:
        if self.card is None or self.queue is None:
            return
        current = self.library.raw_stream(self.card)
        if _native.is_captured(current):
            raise RuntimeError("a CUDA graph cannot capture a stream, whose place changes")
        if current != self.queue[0]:
            self.library.join(self.card, self.queue[1])

    def advance(self, lines: Array | None) -> Array:
        step, terms = self.step, self.terms
        if len(self.natives) != len(terms):
            raise RuntimeError("a chunk was interrupted halfway: start another stream")
        # The terms' streams must stay in step, so none counts until all have the chunk.
        natives, results = self.natives, []
        for term, native in zip(terms, natives, strict=True):
            results.append(self._filter(native, None if lines is None else term.limb.of(lines)))
            self.natives = []
        self.natives = natives
        if self.has_nan_taps:
            out = converted(results[0] * np.nan, step.dtype)
        elif len(terms) == 1:
            out = converted(results[0], step.dtype)
        else:
            out = total(terms, results, step.dtype)
        if step.bands:
            return out.reshape(out.shape[-1] // step.bands, step.bands)
        return moveaxis(out, -1, step.axes[0])

    def _filter(self, native: _native.Stream, lines: Array | None) -> Array:
        library, length = self.library, None if lines is None else lines.shape[-1]
        if lines is not None:
            lines = library.dense(library.cast(lines, self.sample_type))
        count = native.output_len(length)
        out = library.empty((*self.channels, count), self.sample_type, self.like)
        if self.card is None:
            chunk = None if lines is None else library.memory(lines)
            reclaiming(self.place, native.push, chunk, library.memory(out))
        else:
            self._join()
            rows = None if length is None else (library.address(lines), length)
            reclaiming(self.place, native.enqueue, rows, (library.address(out), count))
            self._join()
        return out
