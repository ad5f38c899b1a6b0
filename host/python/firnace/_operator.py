"""A step as an operator of PyTorch, for autograd and the compiler. Its gradients are steps too."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from . import _geometry
from ._cache import PLANS
from ._libraries import Torch, library_of, refuse_gradient
from ._run import run
from ._step import Framing, Gradients, Step
from ._types import Array, inexact, name_of, promoted


def apply(library: Torch, step: Step, x: Tensor, taps: Array) -> Tensor:
    library.refuse_transform(x)
    library.refuse_transform(taps)
    if step.gradients < Gradients.SAMPLES:
        refuse_gradient(x)
    if step.gradients < Gradients.BOTH:
        refuse_gradient(taps)
    return _call(step, x, library.from_host(taps) if type(taps) is np.ndarray else taps)


def _call(step: Step, x: Tensor, taps: Tensor) -> Tensor:
    library = cast("Torch", library_of(x))
    if not library.needs_operator(x, taps):
        # As in most backward passes. The dispatcher takes several times as long as the call.
        return cast("Tensor", run(library, step, x, taps, PLANS))
    # The range of outputs depends on sizes, which a compiler may keep symbolic.
    text = json.dumps(step._replace(outputs=None), default=int)
    operator = _filter_by_host if step.needs_host_taps or taps.device != x.device else _filter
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


def _backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
    step, (x, taps, output) = ctx.step, ctx.saved_tensors
    if step.is_spectral:
        of_samples = _of_frames(step, upstream, taps, ctx.shape)
        return _reduced(of_samples, ctx.shape, ctx.dtype), None, None, None
    if step.is_recursive:
        of_samples = of_taps = None
        if ctx.needs_input_grad[0]:
            of_samples = _reduced(_backwards(step, upstream, taps), ctx.shape, ctx.dtype)
        if ctx.needs_input_grad[1]:
            of_taps = _of_polynomials(step, upstream, x, taps, output)
        return of_samples, of_taps, None, None
    kernel = taps
    if step.kind != "kernel":
        kernel = taps.reshape([-1 if axis in step.axes else 1 for axis in range(upstream.ndim)])
    if step.correlate:
        kernel = kernel.flip(step.axes).conj()
    starts = [
        _geometry.start(step, number, ctx.shape[axis], kernel.shape[axis])
        for number, axis in enumerate(step.axes)
    ]
    of_samples = of_taps = None
    if ctx.needs_input_grad[0]:
        of_samples = _of_samples(step, starts, upstream, kernel, ctx.shape)
        of_samples = _reduced(of_samples, ctx.shape, ctx.dtype)
    if ctx.needs_input_grad[1]:
        of_taps = _reduced(
            _of_taps(step, starts, upstream, x, kernel), kernel.shape, taps.dtype
        ).reshape(taps.shape)
        of_taps = (of_taps.flip(step.axes).conj() if step.correlate else of_taps).to(taps.device)
    return of_samples, of_taps, None, None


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


def _of_frames(step: Step, upstream: Tensor, window: Tensor, shape: torch.Size) -> Tensor:
    """Complex spectra and their overlap-add are each other's adjoints, but for their factors."""
    (axis,), framing, window = step.axes, step.framing, window.conj().resolve_conj()
    # An overlap-add divides by the size, and takes a one-sided bin for its mirror image too.
    sides = 1 if framing.is_two_sided else 2
    if step.kind == "inverse":
        framing = framing._replace(
            scale=framing.scale / framing.size, interior=framing.interior * sides
        )
        dtype = promoted(step.dtype, "complex64")
        return _call(step._replace(kind="spectra", dtype=dtype, framing=framing), upstream, window)
    covered = (upstream.shape[axis] - 1) * framing.hop + framing.length - framing.before
    framing = framing._replace(
        scale=framing.scale * framing.size,
        interior=framing.interior / sides,
        after=covered - shape[axis],
    )
    dtype = step.dtype if framing.is_two_sided else name_of(upstream.real.dtype)
    inverse = step._replace(kind="inverse", axes=(len(shape) - 1,), dtype=dtype, framing=framing)
    return _call(inverse, upstream.movedim(axis, -2), window).movedim(-1, axis)


def _backwards(step: Step, upstream: Tensor, coefficients: Tensor) -> Tensor:
    """The adjoint of a recursion from rest is that recursion, conjugated and run backwards."""
    return _call(step, upstream.flip(step.axes), coefficients.conj().resolve_conj()).flip(step.axes)


def _of_polynomials(
    step: Step, upstream: Tensor, x: Tensor, taps: Tensor, output: Tensor
) -> Tensor:
    """A coefficient adds delayed samples or outputs to the input of the feedback."""
    dtype = promoted(step.dtype, "float64")
    b, a = taps.split(list(step.lengths), -1)
    feedback = step._replace(lengths=(1, a.shape[-1]), dtype=dtype)
    inner = _backwards(feedback, upstream, torch.cat([torch.ones_like(a[..., :1]), a], -1))
    (axis,), correlation = step.axes, _correlation(step, "full", dtype)
    first = x.shape[axis] - 1
    sums = [
        _range_of(correlation, inner, signal, first, length)
        for signal, length in ((x, b.shape[-1]), (-output, a.shape[-1]))
    ]
    of_lines = torch.cat(sums, axis).movedim(axis, -1).reshape(-1, *taps.shape)
    return _reduced(of_lines, taps.shape, taps.dtype).to(taps.device)


def _correlation(step: Step, mode: str, dtype: str) -> Step:
    """What takes the gradient of `step`'s outputs back to one of its operands."""
    method = step.method if step.up == step.down == 1 or step.method == "direct" else "auto"
    return Step(
        "kernel", step.axes, dtype, mode, method, step.place, up=step.down, down=step.up
    )._replace(correlate=True)


def _of_samples(
    step: Step, starts: list[int], upstream: Tensor, kernel: Tensor, shape: torch.Size
) -> Tensor:
    if upstream.numel() == 0:
        return upstream.new_zeros(shape)
    correlation, firsts = _correlation(step, "full", step.dtype), []
    for axis, start in zip(step.axes, starts, strict=True):
        # Zero taps at the end put a kept output of the correlation at each sample.
        zeros = (start + 1 - kernel.shape[axis]) % step.up
        kernel = _extended(kernel, axis, 0, kernel.shape[axis] + zeros)
        firsts.append((kernel.shape[axis] - 1 - start) // step.up)
    if len(step.axes) == 1 and step.edge(0) == "constant":
        return _range_of(correlation, upstream, kernel, firsts[0], shape[step.axes[0]])

    # That of the extended signal. Each of its samples then gives its share to the one it repeats.
    gradient = _call(correlation, upstream, kernel)
    for number, (axis, first) in enumerate(zip(step.axes, firsts, strict=True)):
        if step.edge(number) == "constant":
            gradient = _extended(gradient, axis, first, shape[axis])
            continue
        places = torch.arange(-first, gradient.shape[axis] - first, device=gradient.device)
        sums = gradient.new_zeros(*gradient.shape[:axis], shape[axis], *gradient.shape[axis + 1 :])
        gradient = sums.index_add(axis, _repeated(places, shape[axis], step.edge(number)), gradient)
    return gradient


def _of_taps(step: Step, starts: list[int], upstream: Tensor, x: Tensor, kernel: Tensor) -> Tensor:
    """The samples take the place of the taps here."""
    dtype = inexact(step.dtype)
    if len(step.axes) == 1 and step.edge(0) == "constant" and not any(step.fill):
        (axis,), (start,) = step.axes, starts
        first, taps = x.shape[axis] - 1 - start, kernel.shape[axis]
        return _range_of(_correlation(step, "full", dtype), upstream, x, first, taps)

    fill = complex(*step.fill) if step.fill[1] else step.fill[0]
    x = x.to(torch.promote_types(x.dtype, upstream.dtype))
    for number, (axis, start) in enumerate(zip(step.axes, starts, strict=True)):
        first, end = start + 1 - kernel.shape[axis], start + upstream.shape[axis]
        if step.edge(number) == "constant":
            x = _extended(x, axis, first, end - first, fill)
        else:
            places = torch.arange(first, end, device=x.device)
            x = x.index_select(axis, _repeated(places, x.shape[axis], step.edge(number)))
    return _call(_correlation(step, "valid", dtype), upstream, x)


def _range_of(step: Step, x: Tensor, taps: Tensor, first: int, count: int) -> Tensor:
    """Outputs of a step along one axis, in a range that may reach past those that it has."""
    (axis,) = step.axes
    length = _geometry.length(step, x.shape[axis], taps.shape[axis])
    inside = (min(max(first, 0), length), min(max(first + count, 0), length))
    return _extended(_call(step._replace(outputs=inside), x, taps), axis, first - inside[0], count)


def _extended(x: Tensor, axis: int, first: int, count: int, fill: complex = 0) -> Tensor:
    """`count` places from `first` on, with `fill` in those outside `x`."""
    length = x.shape[axis]
    before = min(max(-first, 0), count)
    inside = max(min(first + count, length) - max(first, 0), 0)
    x = x.narrow(axis, min(max(first, 0), length), inside)
    if inside == count:
        return x
    ends = [
        x.new_full((*x.shape[:axis], added, *x.shape[axis + 1 :]), fill)
        for added in (before, count - before - inside)
    ]
    return torch.cat([ends[0], x, ends[1]], axis)


def _repeated(places: Tensor, samples: int, edge: str) -> Tensor:
    """The samples that an edge rule shows at these places."""
    if edge == "nearest" or samples == 1:
        return places.clamp(0, samples - 1)
    if edge == "wrap":
        return places % samples
    period = 2 * samples if edge == "reflect" else 2 * samples - 2
    places = places % period
    return torch.minimum(places, period - int(edge == "reflect") - places)


def _reduced(gradient: Tensor, shape: torch.Size, dtype: torch.dtype) -> Tensor:
    """As the gradient of an operand that was broadcast and promoted."""
    gradient = gradient if dtype.is_complex else gradient.real
    return gradient.sum_to_size(shape).to(dtype)
