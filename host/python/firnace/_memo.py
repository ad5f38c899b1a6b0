"""Remembers translations of arguments, which take longer than a launch, where they have a hash."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from ._cache import DESIGNS
from ._libraries import refuse_gradient
from ._step import Step

Ts = TypeVarTuple("Ts")
R = TypeVar("R")
PLAIN_TYPES = {bool, int, float, str, type(None), Step}
SEQUENCES = (tuple, list)


def memoized(translate: Callable[[*Ts], R]) -> Callable[[*Ts], R]:
    """For a translation whose result holds no array."""
    return _remembering(translate, lru_cache(1024, typed=True))


def designed(translate: Callable[[*Ts], R]) -> Callable[[*Ts], R]:
    """For one that designs taps, which count against the cache's limit."""
    return _remembering(translate, _among_designs)


def _remembering(
    translate: Callable[[*Ts], R], cache: Callable[[Callable[..., R]], Callable[..., R]]
) -> Callable[[*Ts], R]:
    @cache
    def remembered(*arguments: Any) -> R:
        if _leaves(arguments, "requires_grad"):
            raise TypeError("a tensor has a hash, but its value may change")
        return translate(*arguments)

    @wraps(translate)
    def call(*arguments: *Ts) -> R:
        try:
            return remembered(*arguments)
        except TypeError:
            pass  # If it was the translation that raised this, it will again.
        for tensor in _leaves(arguments, "requires_grad"):
            refuse_gradient(tensor)
        return translate(*arguments)

    return call


def _among_designs(design: Callable[..., R]) -> Callable[..., R]:
    def call(*arguments: Any) -> R:
        key = (design, arguments, *map(type, arguments))
        result: R | None = DESIGNS.get(key)
        if result is None:
            result = design(*arguments)
            DESIGNS.put(key, result, sum(taps.nbytes for taps in _leaves(result, "nbytes")))
        return result

    return call


def _leaves(value: Any, attribute: str) -> list[Any]:
    """All within nested tuples and lists that has this attribute."""
    found, rest = [], [value]
    for part in rest:
        if type(part) in PLAIN_TYPES:
            continue
        if isinstance(part, SEQUENCES):
            rest += part
        elif hasattr(part, attribute):
            found.append(part)
    return found


class _Constant(bytes):
    """Plain `bytes` would not do: NumPy unpickles an array that writes to them."""

    __slots__ = ()


def frozen(taps: NDArray[Any]) -> NDArray[Any]:
    """A flat copy that cannot change, so that a cache need not read it again."""
    return np.frombuffer(_Constant(taps.tobytes()), taps.dtype)


def is_frozen(taps: NDArray[Any]) -> bool:
    base: object = taps.base
    return type(base) is _Constant


def key_of(taps: NDArray[Any]) -> Any:
    """Their present values, as bytes."""
    base: object = taps.base
    return base if type(base) is _Constant else taps.tobytes()
