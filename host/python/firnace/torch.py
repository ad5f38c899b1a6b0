"""Keeps firnace's functions in one graph under `torch.compile`, which imports this itself."""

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
