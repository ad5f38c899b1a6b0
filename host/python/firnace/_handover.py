"""What firnace does not compute goes to SciPy, or for arrays on a GPU to CuPy's namesake."""

from abc import ABCMeta
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from inspect import isclass, signature
from operator import attrgetter
from typing import Any

import numpy as np

from ._exchange import in_kind, mapped
from ._libraries import CuPy, Torch, card_of, is_foreign, is_known, is_lazy, library_of, unlabelled
from ._output import delivered, type_for
from ._ranges import retyped
from ._types import Array, name_of

# The names of firnace's own in each of its modules, such as "signal".
OWN: dict[str, list[str]] = {}
# SciPy's functions by their whole names, where `install` has replaced them.
ORIGINALS: dict[str, Any] = {}
ADDED_KEYWORDS = ("dtype", "method", "device", "out")


def of_scipy(module: str, name: str) -> Any:
    return ORIGINALS.get(f"{module}.{name}") or attrgetter(name)(import_module(f"scipy.{module}"))


def complete(namespace: dict[str, Any], late: str = "") -> None:
    """Gives a module every other public name of SciPy's, which it imports only when asked for one.

    `late` is the submodule with those of its own that need SciPy too.
    """
    module = namespace["__name__"].removeprefix("firnace.")
    own = OWN[module] = namespace.pop("__all__", [])

    def find(name: str) -> Any:
        if name == "__all__":
            return sorted({*own, *import_module(f"scipy.{module}").__all__})
        if name.startswith("_") or not hasattr(import_module(f"scipy.{module}"), name):
            raise AttributeError(f"module 'firnace.{module}' has no attribute {name!r}")
        if name in own:
            return getattr(import_module(late, f"firnace.{module}"), name)
        found = of_scipy(module, name)
        if callable(found) and not isclass(found):
            found = _forwarding(module, name, found)
        elif isclass(found) and "__call__" in dir(found):
            found = _guarded(module, name, found)
        return namespace.setdefault(name, found)

    namespace.update(__getattr__=find, __dir__=lambda: sorted({*namespace, *find("__all__")}))


def _forwarding(module: str, name: str, theirs: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(theirs)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return _beside_arrays(module, name, f"firnace has no {name}", *arguments, **keywords)

    call.__module__, call.__qualname__ = f"firnace.{module}", name
    return call


def _guarded(module: str, name: str, theirs: type) -> type:
    """A subclass whose objects are called as a function is. SciPy's objects count as its own."""

    def includes(cls: type, other: type) -> Any:
        return issubclass(other, theirs) if cls is guarded else NotImplemented

    members: dict[str, Any] = {
        "__call__": _forwarding(module, f"{name}.__call__", theirs.__call__),
        "__doc__": theirs.__doc__,
        "__module__": f"firnace.{module}",
        "__subclasshook__": classmethod(includes),
    }
    guarded: type = ABCMeta(name, (theirs,), members)
    return guarded


def handed_over(
    module: str, name: str, reason: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """A call of one of firnace's own functions, with the keywords that it adds."""
    parameters = signature(of_scipy(module, name)).parameters
    added = {key: value for key, value in keywords.items() if key not in parameters}
    for key, value in added.items():
        if key not in ADDED_KEYWORDS and value != "propagate":
            raise NotImplementedError(f"{reason}, and SciPy's {name} has no {key}")
    theirs = {key: value for key, value in keywords.items() if key not in added}
    result = _beside_arrays(module, name, reason, *arguments, **theirs)
    out, dtype = added.get("out"), type_for(added.get("out"), added.get("dtype"))
    if dtype is None:
        return result
    # Of several results, a recursion gives the samples first, and a spectrum comes last.
    parts = list(result) if type(result) is tuple else [result]
    main = 0 if name in ("lfilter", "sosfilt") else -1
    parts[main] = delivered(retyped(parts[main], name_of(dtype)), out)
    return tuple(parts) if type(result) is tuple else parts[0]


def _beside_arrays(module: str, name: str, reason: str, /, *arguments: Any, **keywords: Any) -> Any:
    arrays: list[Array] = []

    def noted(value: Any) -> Any:
        if not isinstance(value, int | float | str | np.ndarray | None):
            arrays.append(value := unlabelled(value))
        return value

    bare_arguments, bare_keywords = mapped(noted, (arguments, keywords))
    function = of_scipy(module, name)
    if not arrays:
        return function(*arguments, **keywords)
    if any(map(is_lazy, arrays)):
        raise NotImplementedError(
            f"{reason}, and SciPy's {name} would compute a lazy array whole: "
            "compute it first, or use map_blocks or map_overlap"
        )
    if any(card_of(x) is not None for x in arrays):
        function = partial(_on_card, _of_cupy(module, name, reason))
    return in_kind(function, bare_arguments, bare_keywords, _needs_lending, "cupy")


def _needs_lending(x: Any) -> bool:
    return isinstance(library_of(x), Torch) if is_known(x) else is_foreign(x)


def _of_cupy(module: str, name: str, reason: str) -> Any:
    try:
        return getattr(import_module(f"cupyx.scipy.{module}"), name)
    except (ImportError, AttributeError) as error:
        lack = "CuPy is not installed" if isinstance(error, ImportError) else f"CuPy has no {name}"
        raise NotImplementedError(
            f"{reason}, and {lack}: copy the arrays to the host for SciPy's {name}"
        ) from None


def _on_card(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """CuPy takes no array on the host."""
    found: list[Array] = []
    mapped(lambda x: found.extend([] if card_of(x) is None else [x]), (arguments, keywords))
    library = library_of(found[0])
    assert isinstance(library, CuPy)
    arguments, keywords = mapped(
        lambda x: library.adopt(x, found[0]) if isinstance(x, np.ndarray) else x,
        (arguments, keywords),
    )
    with found[0].device:
        return function(*arguments, **keywords)
