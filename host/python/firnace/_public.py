"""What every public call is wrapped in: the set-up for PyTorch's compiler or for a CuPy array, and
the ways on for other libraries' arrays and for what firnace does not compute."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from ._exceptions import STANDS_IN, ForeignArray, NotOffered
from ._exchange import in_kind
from ._handover import handed_over
from ._libraries import CuPy, is_foreign, library_of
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
    module = function.__module__.split(".")[1]

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            # Dynamo runs the imports that it meets.
            from firnace._compile import in_the_graph, outside_the_graph

            if not stays_in_graph:
                return cast("R", outside_the_graph(eager, arguments, keywords))
            # PyTorch 2.6 has classed `function` by now, before that import marked it.
            return cast("R", in_the_graph(call.__wrapped__, arguments, keywords))
        if compiler := sys.modules.get("firnace._compile"):
            # Once Dynamo gives up on this frame, it would trace the inner ones.
            return cast("R", compiler.outside_the_graph(eager, arguments, keywords))
        return eager(*arguments, **keywords)

    def eager(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            if cupy := sys.modules.get("cupy"):
                for x in (*arguments, *keywords.values()):
                    if isinstance(x, getattr(cupy, "ndarray", ())):
                        library = cast("CuPy", library_of(x))
                        return library.run_beside(x, function, arguments, keywords)
            return function(*arguments, **keywords)
        except ForeignArray:
            if not any(map(is_foreign, (*arguments, *keywords.values()))):
                raise
            reason = None
        except NotOffered as refusal:
            if module not in ("signal", "ndimage") or STANDS_IN.get():
                raise
            reason = str(refusal)
        if reason is None:
            return cast("R", in_kind(eager, arguments, keywords, is_foreign))
        return cast("R", handed_over(module, function.__qualname__, reason, arguments, keywords))

    return call
