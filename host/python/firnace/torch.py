"""Keeps firnace's functions in one graph under `torch.compile`, which imports this itself."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import Channelizer, Plan, Stream, _operator, ndimage, signal

__all__: list[str] = []

# Dynamo would trace the translation of arguments. This leaves it to the next stage, which runs
# the function on fake tensors and sees only the operator that `_operator` registers.
for _module in (signal, ndimage):
    torch.compiler.allow_in_graph([getattr(_module, name).__wrapped__ for name in _module.__all__])
del _operator

# No graph can hold these objects, so it breaks around their calls.
for _class, _name in (
    (Plan, "_apply"),
    (Channelizer, "_apply"),
    (Stream, "_push"),
    (Stream, "_flush"),
):
    setattr(_class, _name, torch.compiler.disable(getattr(_class, _name)))


def traced(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    """Calls an inner function while Dynamo traces."""
    given = (*arguments, *keywords.values())
    if not any(isinstance(value, (torch.Tensor, np.ndarray)) for value in given):
        return _outside_the_graph(function, arguments, keywords)
    result = function(
        *[_constant(value) for value in arguments],
        **{name: _constant(value) for name, value in keywords.items()},
    )
    # Dynamo hands NumPy's arrays to the function as tensors.
    if any(isinstance(value, torch.Tensor) for value in given):
        return result
    if isinstance(result, tuple):
        return tuple(part.numpy() for part in result)
    return result.numpy() if isinstance(result, torch.Tensor) else result


def _call(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords)


_outside_the_graph = torch.compiler.disable(_call)


def _constant(value: Any) -> Any:
    """A float that differs between calls becomes a symbol, but filters are designed from values."""
    if type(value) in (tuple, list):
        return type(value)([_constant(part) for part in value])
    # This changes no value, but Dynamo has to evaluate it.
    return math.copysign(value, value) if type(value) is float else value
