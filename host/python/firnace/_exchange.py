"""Lends arrays to another library by DLPack, and gives the results back in kind."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from numbers import Number
from typing import Any

import numpy as np

from ._libraries import HOST, Torch, card_of, is_known, library_of, refuse_gradient
from ._types import Array


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes all that lies in nested tuples, lists and dictionaries, but for lists of numbers."""
    if type(value) is dict:
        return {name: mapped(change, part) for name, part in value.items()}
    if type(value) is tuple or (type(value) is list and value and not isinstance(value[0], Number)):
        return type(value)([mapped(change, part) for part in value])
    return change(value)


def in_kind(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    is_lent: Callable[[Any], bool],
    borrower: str | None = None,
) -> Any:
    """Calls it on views of some arrays: NumPy's on the host, and the `borrower`'s on a GPU."""
    owners: dict[int, tuple[Array, Array]] = {}
    others: list[Array] = []

    def lent(x: Any) -> Any:
        if not is_lent(x):
            others.extend([x] if is_known(x) and library_of(x) is not HOST else [])
            return x
        view = _view(x, borrower)
        owners[id(view)] = view, x
        return view

    arguments, keywords = mapped(lent, (arguments, keywords))
    result = function(*arguments, **keywords)
    pairs = sorted(owners.values(), key=lambda pair: card_of(pair[1]) is None)
    if not pairs:
        return result
    view, leader = pairs[0]
    if (card := library_of(view).card(view)) is not None:
        # The owner may reuse the memory as soon as the views are gone.
        library_of(view).wait(card)

    def returned(y: Any) -> Any:
        if id(y) in owners:
            return owners[id(y)][1]
        return _like(leader, y) if type(y) is type(view) and not others else y

    return mapped(returned, result)


def _view(x: Array, borrower: str | None) -> Array:
    if is_known(x) and isinstance(library := library_of(x), Torch):
        refuse_gradient(x)
        if library.card(x) is None:
            return library.to_host(x)
        x = x.detach().resolve_conj().resolve_neg()
    if card_of(x) is None:
        # DLPack would not bring NumPy a `bfloat16`.
        return np.asarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)
    names = (
        [borrower] if borrower else sorted(("cupy", "torch"), key=lambda n: n not in sys.modules)
    )
    for name in filter(find_spec, names):
        return import_module(name).from_dlpack(x)
    raise TypeError(f"firnace needs CuPy or PyTorch to hold the results for a {type(x)} on a GPU")


def _like(owner: Array, y: Array) -> Array:
    library = library_of(y)
    y, card = library.dense(y), library.card(y)
    if is_known(owner) and isinstance(torch := library_of(owner), Torch):
        if card is None:
            return torch.from_host(y)
        # CuPy would reuse the memory without regard to PyTorch's streams.
        y = torch.torch.from_dlpack(y).clone()
        torch.wait(card)
        return y
    if hasattr(owner, "__array_namespace__"):
        space = owner.__array_namespace__()
        return space.asarray(y, device=owner.device) if card is None else space.from_dlpack(y)
    package = sys.modules.get(type(owner).__module__.partition(".")[0])
    return getattr(package, "from_dlpack", lambda y: y)(y)
