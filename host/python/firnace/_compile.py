"""Keeps firnace's functions in one graph under `torch.compile`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import _operator
from ._registry import FUNCTIONS

# Dynamo would trace the translation of arguments. This leaves it to the next stage, which runs
# the function on fake tensors and sees only the operator that `_operator` registers.
torch.compiler.allow_in_graph(FUNCTIONS)
del _operator


def in_the_graph(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    """Calls an inner function while Dynamo traces."""
    given = (*arguments, *keywords.values())
    if not any(isinstance(value, (torch.Tensor, np.ndarray)) for value in given):
        return outside_the_graph(function, arguments, keywords)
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


outside_the_graph = torch.compiler.disable(_call)


def _constant(value: Any) -> Any:
    """A float that differs between calls becomes a symbol, but filters are designed from values."""
    if type(value) in (tuple, list):
        return type(value)([_constant(part) for part in value])
    # This changes no value, but Dynamo has to evaluate it.
    return math.copysign(value, value) if type(value) is float else value
