"""A step as an operator of PyTorch, for autograd and the compiler."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from . import _adjoints, _geometry
from ._cache import PLANS
from ._libraries import Torch, library_of, refuse_gradient
from ._run import run
from ._step import Framing, Step
from ._types import Array


def apply(library: Torch, step: Step, x: Tensor, taps: Array) -> Tensor:
    for operand in (x, taps):
        if getattr(operand, "requires_grad", False) and not step.has_adjoint:
            refuse_gradient(operand)
    return _call(step, x, library.from_host(taps) if type(taps) is np.ndarray else taps)


def _call(step: Step, x: Tensor, taps: Tensor) -> Tensor:
    library = cast("Torch", library_of(x))
    if not library.needs_operator(x, taps):
        # As in most backward passes. The dispatcher takes several times as long as the call.
        return cast("Tensor", run(library, step, x, taps, PLANS))
    # The range of outputs depends on sizes, which a compiler may keep symbolic.
    text = json.dumps(step._replace(outputs=None), default=int)
    operator = _filter_by_host if step.needs_host_taps or taps.device != x.device else _filter
    if library.is_transformed(x) or library.is_transformed(taps):
        operator = _Transformed.apply
    result: Tensor = operator(x, taps, text, list(step.outputs or ()))
    return result


def _step_of(text: str, outputs: Sequence[int]) -> Step:
    return _parsed(text)._replace(outputs=(outputs[0], outputs[1])) if outputs else _parsed(text)


@lru_cache(1024)
def _parsed(text: str) -> Step:
    step = Step._make(tuple(field) if type(field) is list else field for field in json.loads(text))
    return step._replace(framing=Framing._make(step.framing))


def _run(x: Tensor, taps: Tensor, text: str, outputs: Sequence[int]) -> Tensor:
    result: Tensor = run(library_of(x), _step_of(text, outputs), x, taps, PLANS).contiguous()
    return result


def _fake(x: Tensor, taps: Tensor, text: str, outputs: Sequence[int]) -> Tensor:
    step = _step_of(text, outputs)
    return x.new_empty(
        _geometry.output_shape(step, x.shape, taps.shape), dtype=getattr(torch, step.dtype)
    )


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, str, Sequence[int]], output: Tensor) -> None:
    x, taps, text, outputs = inputs
    ctx.step, ctx.shape, ctx.dtype = _step_of(text, outputs), x.shape, x.dtype
    is_needed = taps.requires_grad
    ctx.save_for_backward(
        x if is_needed else None, taps, output if is_needed and ctx.step.is_recursive else None
    )


def _backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
    step, (x, taps, output), of_samples, of_taps = ctx.step, ctx.saved_tensors, None, None
    if upstream is not None and ctx.needs_input_grad[0]:
        of_samples = _adjoints.of_samples(_call, step, upstream, taps, ctx.shape, ctx.dtype)
    if upstream is not None and ctx.needs_input_grad[1]:
        of_taps = _adjoints.of_taps(_call, step, upstream, x, taps, output)
    return of_samples, of_taps, None, None


class _Transformed(torch.autograd.Function):  # type: ignore[misc]
    """The same under `torch.func` and in forward mode, which an operator has no rules for."""

    backward = staticmethod(_backward)

    @staticmethod
    def forward(x: Tensor, taps: Tensor, text: str, outputs: Sequence[int]) -> Tensor:
        # Detached, they have no tangents.
        return _call(_step_of(text, outputs), x.detach(), taps.detach()).contiguous()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        _save(ctx, inputs, output)
        ctx.save_for_forward(inputs[0], inputs[1], output)
        ctx.set_materialize_grads(False)

    @staticmethod
    def jvp(ctx: Any, of_samples: Tensor | None, of_taps: Tensor | None, *_: Any) -> Tensor:
        step, (x, taps, output), terms = ctx.step, ctx.saved_tensors, []
        if not step.has_adjoint:
            raise NotImplementedError("this call has no gradient in that tensor: detach it")
        if of_samples is not None:
            terms.append(_call(step._replace(fill=(0.0, 0.0)), of_samples, taps))
        if of_taps is not None and not step.is_recursive:
            terms.append(_call(step, x, of_taps))
        elif of_taps is not None:
            # A coefficient adds delayed samples or outputs to the input of the feedback.
            (_, a), (of_b, of_a) = (one.split(list(step.lengths), -1) for one in (taps, of_taps))
            for signal, b in ((x, of_b), (-output, of_a)):
                own = step._replace(lengths=(b.shape[-1], a.shape[-1]))
                terms.append(_call(own, signal, torch.cat([b, a], -1)))
        return sum(terms[1:], terms[0])

    @staticmethod
    def vmap(
        info: Any, batched: Any, x: Tensor, taps: Tensor, text: str, outputs: Sequence[int]
    ) -> tuple[Tensor, int]:
        step = _step_of(text, outputs)
        x, taps = (
            operand[None] if axis is None else operand.movedim(axis, 0)
            for operand, axis in zip((x, taps), batched, strict=False)
        )
        if batched[1] is not None and step.kind != "kernel":
            pairs = zip(x.expand(info.batch_size, *x.shape[1:]), taps, strict=True)
            return torch.stack([_call(step, *pair) for pair in pairs]), 0
        # The two signals of a cross spectrum stay first.
        x = x.movedim(0, int(step.framing.quantity == "cross"))
        step = step._replace(axes=tuple(axis + 1 for axis in step.axes))
        return _call(step, x, taps if step.kind == "kernel" else taps[0]), 0


def _registered(name: str, **options: Any) -> Any:
    schema = "(Tensor x, Tensor taps, str step, SymInt[] outputs) -> Tensor"
    operator = torch.library.custom_op(name, _run, mutates_args=(), schema=schema, **options)
    operator.register_fake(_fake)
    operator.register_autograd(_backward, setup_context=_save)
    return operator


_filter = _registered("firnace::filter")
# A replay would not read the taps on the host again, so the compiler must not capture this one.
_UNSAFE = getattr(torch.Tag, "cudagraph_unsafe", None)
_filter_by_host = _registered("firnace::filter_by_host", **{"tags": (_UNSAFE,)} if _UNSAFE else {})
