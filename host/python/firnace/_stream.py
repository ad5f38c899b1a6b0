"""A signal that arrives in chunks."""

from collections.abc import Callable
from math import prod
from typing import NoReturn, cast

import numpy as np
from array_api_compat import array_namespace

from . import _native
from ._dispatch import untraced
from ._job import job_of
from ._libraries import (
    CardLibrary,
    Dask,
    Torch,
    as_array,
    converted,
    library_of,
    refuse_gradient,
    together,
)
from ._run import arranged, check_place, widened
from ._step import Step
from ._types import Array, DType, Shape, name_of


class Stream:
    """A filter in the middle of a signal. Only `Plan.stream` and `Channelizer.stream` make one.

    The outputs of `push` and of a last `flush`, joined, are those of one call on the whole signal.
    The first chunk fixes the library, the device, the type and the channels of all the others.
    """

    def __init__(self, step_for: Callable[[DType, int, int], Step], taps: Array, axis: int) -> None:
        self._step_for, self._taps, self._axis = step_for, taps, axis
        self._state: _State | None = None

    @untraced
    def push(self, chunk: Array) -> Array:
        """Takes the next chunk, of any length, and gives the outputs that no later one changes."""
        return self._push(chunk)

    @untraced
    def flush(self) -> Array:
        """Ends the signal, gives its remaining outputs, and is then ready for another."""
        return self._flush()

    def explain(self, chunk: Array) -> str:
        """Says where and how such a chunk would be filtered, as `Plan.explain` does."""
        state, lines = self._take(chunk)
        return state.native.explain(lines.shape[-1])

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream cannot be copied or pickled: start another from its plan")

    def _push(self, chunk: Array) -> Array:
        self._state, lines = self._take(chunk)
        return self._state.advance(lines)

    def _flush(self) -> Array:
        if self._state is None:
            raise ValueError("there is nothing to flush before the first chunk")
        return self._state.advance(None)

    def _take(self, chunk: Array) -> tuple["_State", Array]:
        chunk = as_array(chunk)
        refuse_gradient(chunk)
        library = library_of(chunk)
        if isinstance(library, Torch) and library.is_recording():
            raise RuntimeError("PyTorch cannot trace or transform a stream, whose place changes")
        if isinstance(library, Dask):
            raise TypeError("a stream takes no Dask array: push its chunks, or call the plan on it")
        if type(self._taps) is not np.ndarray:
            chunk, _ = together(chunk, self._taps)
        step = self._step_for(chunk.dtype, chunk.ndim, self._axis)
        lines = array_namespace(chunk).moveaxis(chunk, step.axes[0], -1)
        state = self._state or _State(step, lines, self._taps)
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
    """The Rust library's stream, on lines that have time as their last axis."""

    def __init__(self, step: Step, lines: Array, taps: Array) -> None:
        self.step, self.kind = step, _kind_of(lines)
        self.channels: Shape = tuple(lines.shape[:-1])
        self.library = cast("CardLibrary", library_of(lines))
        self.card, self.like = self.library.card(lines), self.library.empty((0,), "uint8", lines)
        job = job_of(step._replace(axes=(0,)), (1,), lines.dtype, taps.shape, taps.dtype)
        self.sample_type, taps = job.sample_type, arranged(job, taps)
        given = widened(job, taps) if type(taps) is np.ndarray else self.library.address(taps)
        if self.card is not None:
            check_place(step, self.card)
        # The history lives on one CUDA stream, whichever is current later.
        self.queue = None if self.card is None else self.library.lasting_stream(self.card)
        place = step.place if self.card is None else self.card
        self._join()
        self.native = _native.Stream(job, given, prod(self.channels), place, self.queue)
        self._join()

    def _join(self) -> None:
        if self.card is None or self.queue is None:
            return
        current = self.library.raw_stream(self.card)
        if _native.capture_of(current) is not None:
            raise RuntimeError("a CUDA graph cannot capture a stream, whose place changes")
        if current != self.queue[0]:
            self.library.join(self.card, self.queue[1])

    def advance(self, lines: Array | None) -> Array:
        library, step = self.library, self.step
        length = None if lines is None else lines.shape[-1]
        if lines is not None:
            lines = library.dense(library.cast(lines, self.sample_type))
        count = self.native.output_len(length)
        out = library.empty((*self.channels, count), self.sample_type, self.like)
        if self.card is None:
            self.native.push(None if lines is None else library.memory(lines), library.memory(out))
        else:
            self._join()
            chunk = None if length is None else (library.address(lines), length)
            self.native.enqueue(chunk, (library.address(out), count))
            self._join()
        out = converted(out, step.dtype)
        if step.bands:
            return out.reshape(count // step.bands, step.bands)
        return array_namespace(out).moveaxis(out, -1, step.axes[0])
