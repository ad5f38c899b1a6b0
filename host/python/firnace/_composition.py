"""Recursions and shifts for autograd, from steps that have gradients: polynomials, from rest.

A state is an input to the feedback alone. Signals between the parts stay in double precision.
"""

from collections.abc import Callable
from functools import partial
from math import tau

import torch
from torch import Tensor

from ._dispatch import apply
from ._geometry import start
from ._libraries import has_gradient, library_of, together
from ._padding import both_ways, default_padding, part
from ._ranges import converted
from ._step import Step
from ._types import Array, state_type


def filtered(step: Step, x: Tensor, taps: Array) -> Tensor:
    (axis,) = step.axes
    if step.padding:
        added = default_padding(step, taps) if step.padlen is None else step.padlen
        result: Tensor = both_ways(step, x, added, lambda step, x: filtered(step, x, taps))
        return result
    if step.edge(0) == "constant" and not (step.kind == "sections" and has_gradient(taps)):
        result = apply(step._replace(down=1), x, taps)
    else:
        result = resumed(step, x, taps, None)[0]
    return result[part(axis, None, None, step.down)]


def shifted(step: Step, x: Tensor, taps: Array, plain: Callable[..., Tensor]) -> Tensor:
    """Turning the samples is turning the taps back, and then the outputs. `plain` takes a step."""
    (axis,), count, turns = step.axes, taps.shape[0], (step.shift or 0) / step.up
    taps, x = together(taps, x)

    def phasors(places: Tensor) -> Tensor:
        return torch.exp(1j * tau * (places.double() * turns % 1))

    lags = torch.arange(count, device=taps.device)
    lags = lags % 3 if step.is_recursive else -lags.flip(0) if step.correlate else lags
    y = plain(step._replace(shift=None), x, taps * phasors(-lags))
    places = torch.arange(y.shape[axis], device=y.device) * step.down
    factors = phasors(places + start(step, 0, x.shape[axis], count)).to(y.dtype)
    return y * factors.reshape(-1, *[1] * (y.ndim - 1 - axis))


def resumed(
    step: Step, x: Tensor, taps: Array, state: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    """With each section's last state. Without a `state`, it starts as the step's edge says."""
    (axis,), wide = step.axes, state_type(step.dtype)
    taps, _ = together(taps, x)
    cast = partial(library_of(x).cast, name=wide)
    signal, taps = cast(x.movedim(axis, -1)), cast(taps) if taps.is_complex() else taps.double()
    if taps.ndim > 1:
        lines = signal.shape[:-1]
        taps = taps.repeat(lines.numel() // len(taps), 1).reshape(*lines, -1)
    lengths = list(step.lengths or (3, 3))
    order, stages = max(lengths) - 1, taps.split(sum(lengths), -1)
    last = []
    for number, stage in enumerate(stages):
        b, a = (stage / stage[..., lengths[0], None]).split(lengths, -1)
        if state is not None:
            initial = cast(state[..., number * order :][..., :order])
        else:
            initial = (
                _steady(b, a) * signal[..., :1]
                if step.edge(0) == "nearest" and signal.shape[-1]
                else None
            )
        outputs = _from_rest(step, b, a, signal)
        if initial is not None:
            outputs = outputs + _from_rest(step, a[..., :1], a, _resized(initial, signal.shape[-1]))
        if state is not None and initial is not None:
            left = _resized(initial[..., signal.shape[-1] :], order)
            last.append(left + _begun(step, b, signal, order) - _begun(step, a, outputs, order))
        signal = outputs
    return converted(signal.movedim(-1, axis), step.dtype), last


def _along_last(step: Step, kind: str, mode: str, signal: Tensor) -> Step:
    axes, dtype = (signal.ndim - 1,), state_type(step.dtype)
    return Step(kind, axes, dtype, mode, place=step.place)


def _from_rest(step: Step, b: Tensor, a: Tensor, signal: Tensor) -> Tensor:
    step = _along_last(step, "recursive", "causal", signal)._replace(
        lengths=(b.shape[-1], a.shape[-1])
    )
    taps = torch.cat([b, a], -1)
    outputs: Tensor = apply(step, signal, taps.flatten(0, -2) if taps.ndim > 1 else taps)
    return outputs


def _resized(values: Tensor, length: int) -> Tensor:
    """Cut, or with zeros after them."""
    return torch.nn.functional.pad(values, (0, length - values.shape[-1]))


def _begun(step: Step, coefficients: Tensor, signal: Tensor, order: int) -> Tensor:
    """The terms on the end of a signal that belong to the outputs after it."""
    if not order or not signal.shape[-1]:
        return _resized(signal[..., :0], order)
    end, kernel = signal[..., -order:], coefficients[(None,) * (signal.ndim - coefficients.ndim)]
    full = apply(_along_last(step, "kernel", "full", signal), end, kernel)
    return _resized(full[..., end.shape[-1] :], order)


def _steady(b: Tensor, a: Tensor) -> Tensor:
    """The state under a constant input of 1."""
    length, gain = max(b.shape[-1], a.shape[-1]), b.sum(-1, keepdim=True) / a.sum(-1, keepdim=True)
    terms = _resized(b, length) - gain * _resized(a, length)
    return terms[..., 1:].flip(-1).cumsum(-1).flip(-1)
