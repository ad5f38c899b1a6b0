"""What every public call is wrapped in: the set-up for PyTorch's compiler, or for a CuPy array."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from ._libraries import CuPy, library_of
from ._registry import FUNCTIONS

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """For a function, which `torch.compile` keeps in its graph."""
    FUNCTIONS.append(function)
    return _wrapped(function, stays_in_graph=True)


def public_method(method: Callable[P, R]) -> Callable[P, R]:
    """For a call that no graph can hold: it has an object, or reads the values of a window."""
    return _wrapped(method, stays_in_graph=False)


def _wrapped(function: Callable[P, R], *, stays_in_graph: bool) -> Callable[P, R]:
    """Dynamo traces whatever it is asked to compile. Only an inner function can be kept out."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            # Dynamo runs the imports that it meets.
            from firnace._compile import in_the_graph, outside_the_graph

            run = in_the_graph if stays_in_graph else outside_the_graph
            # PyTorch 2.6 has classed `function` by now, before that import marked it.
            return cast("R", run(call.__wrapped__, arguments, keywords))
        if compiler := sys.modules.get("firnace._compile"):
            # Once Dynamo gives up on this frame, it would trace the inner ones.
            return cast("R", compiler.outside_the_graph(eager, arguments, keywords))
        if "cupy" in sys.modules:
            return eager(*arguments, **keywords)
        return function(*arguments, **keywords)

    def eager(*arguments: P.args, **keywords: P.kwargs) -> R:
        cupy_array = getattr(sys.modules.get("cupy"), "ndarray", ())
        for x in (*arguments, *keywords.values()):
            if isinstance(x, cupy_array):
                return cast("CuPy", library_of(x)).run_beside(x, function, arguments, keywords)
        return function(*arguments, **keywords)

    return call
