"""Sends a step to Dask's graph, to PyTorch's operator, or straight to the Rust library."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from ._cache import SHARED, Cache
from ._libraries import Dask, Torch, library_of, together
from ._run import run
from ._step import Step
from ._types import Array

P = ParamSpec("P")
R = TypeVar("R")


def untraced(function: Callable[P, R]) -> Callable[P, R]:
    """Gives a public function an inner one, which `firnace.torch` keeps Dynamo out of.

    The public one would not do: Dynamo traces whatever function `torch.compile` is called on.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            # Dynamo runs the imports that it meets, so a user who forgot this one is spared.
            import firnace.torch  # noqa: F401
        return function(*arguments, **keywords)

    return call


def apply(
    step: Step, x: Array, taps: Array, cache: Cache = SHARED, out: Array | None = None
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
