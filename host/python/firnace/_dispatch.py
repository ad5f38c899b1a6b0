"""Sends a step to Dask's graph, to PyTorch's operator, or straight to the Rust library."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar, cast

import numpy as np

from ._cache import PLANS, Cache
from ._libraries import CuPy, Dask, Torch, library_of, together
from ._run import run
from ._step import Step
from ._types import Array

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Sets up a call for PyTorch's compiler, or for the card and the graph of a CuPy array.

    `firnace.torch` keeps Dynamo out of the inner function. The outer one would not do: Dynamo
    traces whatever function `torch.compile` is called on.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            # Dynamo runs the imports that it meets, so a user who forgot this one is spared.
            from firnace.torch import traced

            # PyTorch 2.6 has classed `function` by now, before that import marked it.
            return cast("R", traced(call.__wrapped__, arguments, keywords))
        if cupy_array := getattr(sys.modules.get("cupy"), "ndarray", None):
            for x in (*arguments, *keywords.values()):
                if isinstance(x, cupy_array):
                    library = cast("CuPy", library_of(x))
                    return library.run_beside(x, partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)

    return call


def apply(
    step: Step, x: Array, taps: Array, cache: Cache = PLANS, out: Array | None = None
) -> Array:
    library = library_of(x)
    # Taps on the host stay there, since their tables can be kept.
    if type(taps) is not np.ndarray and not library.takes(x, taps):
        x, taps = together(x, taps)
        library = library_of(x)
    if isinstance(library, Torch) and library.needs_operator(x, taps):
        from . import _operator

        return _operator.apply(library, step, x, taps)
    if isinstance(library, Dask):
        from . import _chunks

        return _chunks.apply(step, x, taps)
    return run(library, step, x, taps, cache, out)
