"""The gradients of a step, which are steps too. `call` applies one, so that they have gradients."""

from collections.abc import Callable
from itertools import accumulate
from math import gcd
from typing import TypeAlias

import torch
from torch import Tensor

from . import _geometry
from ._padding import part
from ._step import WHOLE_FRAMES, Step
from ._types import inexact, name_of, promoted

Call: TypeAlias = Callable[[Step, Tensor, Tensor], Tensor]


def of_samples(
    call: Call, step: Step, upstream: Tensor, taps: Tensor, shape: torch.Size, dtype: torch.dtype
) -> Tensor:
    if not step.has_adjoint:
        raise NotImplementedError("this call has no gradient in that tensor: detach it")
    if step.is_spectral:
        of_spectra = _of_lines if step.framing.quantity in WHOLE_FRAMES else _of_frames
        upstream = of_spectra(call, step, upstream, taps, shape)
    elif step.is_recursive:
        upstream = _backwards(call, step, upstream, taps)
    else:
        for one, own in _passes(step, taps):
            kernel = _kernel(one, own, upstream.ndim)
            upstream = _through_taps(
                call, one, _starts(one, shape, kernel), upstream, kernel, shape
            )
    return _reduced(upstream, shape, dtype)


def of_taps(
    call: Call, step: Step, upstream: Tensor, x: Tensor, taps: Tensor, output: Tensor
) -> Tensor:
    if step.is_recursive:
        return _of_polynomials(call, step, upstream, x, taps, output)
    kernel = _kernel(step, taps, upstream.ndim)
    gradient = _through_samples(call, step, _starts(step, x.shape, kernel), upstream, x, kernel)
    gradient = _reduced(gradient, kernel.shape, taps.dtype)
    gradient = gradient.flip(step.axes).conj() if step.correlate else gradient
    return gradient.reshape(taps.shape).to(taps.device)


def _passes(step: Step, taps: Tensor) -> list[tuple[Step, Tensor]]:
    """A separable filter's own along each axis."""
    if len(step.lengths) < 2:
        return [(step, taps)]
    each = zip(
        step.axes, step.origins, step.edges, step.lengths, accumulate(step.lengths), strict=True
    )
    return [
        (
            step._replace(axes=(axis,), origins=(origin,), edges=(edge,), lengths=()),
            taps[end - length : end],
        )
        for axis, origin, edge, length, end in each
    ]


def _kernel(step: Step, taps: Tensor, rank: int) -> Tensor:
    """The taps of a convolution, with the samples' rank."""
    if step.kind != "kernel":
        taps = taps.reshape([-1 if axis in step.axes else 1 for axis in range(rank)])
    return taps.flip(step.axes).conj() if step.correlate else taps


def _starts(step: Step, shape: torch.Size, kernel: Tensor) -> list[int]:
    return [
        _geometry.start(step, number, shape[axis], kernel.shape[axis])
        for number, axis in enumerate(step.axes)
    ]


def _of_lines(
    call: Call, step: Step, upstream: Tensor, window: Tensor, shape: torch.Size
) -> Tensor:
    """Detrending is its own adjoint, and the Hilbert transform is the negative of its own."""
    (axis,), framing = step.axes, step.framing
    lines, step = upstream.squeeze(axis), step._replace(axes=(len(shape) - 1,))
    if framing.quantity == "samples":
        lines = call(step, lines[..., : framing.length], window)[..., 0, :]
    else:
        whole = step._replace(framing=framing._replace(length=framing.size, hop=framing.size))
        lines = lines.real - call(whole, lines.imag, window)[..., 0, :].imag
    return lines[..., : framing.length].movedim(-1, axis)


def _of_frames(
    call: Call, step: Step, upstream: Tensor, window: Tensor, shape: torch.Size
) -> Tensor:
    """Complex spectra and their overlap-add are each other's adjoints, but for their factors."""
    (axis,), framing, window = step.axes, step.framing, window.conj().resolve_conj()
    # An overlap-add divides by the size, and takes a one-sided bin for its mirror image too.
    sides = 1 if framing.is_two_sided else 2
    if step.kind == "inverse":
        framing = framing._replace(
            scale=framing.scale / framing.size, interior=framing.interior * sides
        )
        dtype = promoted(step.dtype, "complex64")
        return call(step._replace(kind="spectra", dtype=dtype, framing=framing), upstream, window)
    covered = (upstream.shape[axis] - 1) * framing.hop + framing.length - framing.before
    framing = framing._replace(
        scale=framing.scale * framing.size,
        interior=framing.interior / sides,
        after=covered - shape[axis],
    )
    dtype = step.dtype if framing.is_two_sided else name_of(upstream.real.dtype)
    inverse = step._replace(kind="inverse", axes=(len(shape) - 1,), dtype=dtype, framing=framing)
    return call(inverse, upstream.movedim(axis, -2), window).movedim(-1, axis)


def _backwards(call: Call, step: Step, upstream: Tensor, coefficients: Tensor) -> Tensor:
    """The adjoint of a recursion from rest is that recursion, conjugated and run backwards."""
    return call(step, upstream.flip(step.axes), coefficients.conj().resolve_conj()).flip(step.axes)


def _of_polynomials(
    call: Call, step: Step, upstream: Tensor, x: Tensor, taps: Tensor, output: Tensor
) -> Tensor:
    """A coefficient adds delayed samples or outputs to the input of the feedback."""
    dtype = promoted(step.dtype, "float64")
    b, a = taps.split(list(step.lengths), -1)
    feedback = step._replace(lengths=(1, a.shape[-1]), dtype=dtype)
    inner = _backwards(call, feedback, upstream, torch.cat([torch.ones_like(a[..., :1]), a], -1))
    (axis,), correlation = step.axes, _correlation(step, "full", dtype)
    first = x.shape[axis] - 1
    sums = [
        _range_of(call, correlation, inner, signal, first, length)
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


def _through_taps(
    call: Call, step: Step, starts: list[int], upstream: Tensor, kernel: Tensor, shape: torch.Size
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
        return _range_of(call, correlation, upstream, kernel, firsts[0], shape[step.axes[0]])

    # That of the extended signal. Each of its samples then gives its share to the one it repeats.
    gradient = call(correlation, upstream, kernel)
    for number, (axis, first) in enumerate(zip(step.axes, firsts, strict=True)):
        if step.edge(number) == "constant":
            gradient = _extended(gradient, axis, first, shape[axis])
            continue
        places = torch.arange(-first, gradient.shape[axis] - first, device=gradient.device)
        sums = gradient.new_zeros(*gradient.shape[:axis], shape[axis], *gradient.shape[axis + 1 :])
        gradient = sums.index_add(axis, _repeated(places, shape[axis], step.edge(number)), gradient)
    return gradient


def _through_samples(
    call: Call, step: Step, starts: list[int], upstream: Tensor, x: Tensor, kernel: Tensor
) -> Tensor:
    """The samples take the place of the taps here."""
    dtype = inexact(step.dtype)
    if len(step.axes) == 1 and step.edge(0) == "constant" and not any(step.fill) and step.up == 1:
        (axis,), (start,) = step.axes, starts
        first, taps = x.shape[axis] - 1 - start, kernel.shape[axis]
        return _range_of(call, _correlation(step, "full", dtype), upstream, x, first, taps)

    fill = complex(*step.fill) if step.fill[1] else step.fill[0]
    x = x.to(torch.promote_types(x.dtype, upstream.dtype))

    def between(x: Tensor, number: int, first: int, end: int) -> Tensor:
        axis = step.axes[number]
        if step.edge(number) == "constant":
            return _extended(x, axis, first, end - first, fill)
        places = torch.arange(first, end, device=x.device)
        return x.index_select(axis, _repeated(places, x.shape[axis], step.edge(number)))

    if step.up == step.down == 1:
        for number, (axis, start) in enumerate(zip(step.axes, starts, strict=True)):
            x = between(x, number, start + 1 - kernel.shape[axis], start + upstream.shape[axis])
        return call(_correlation(step, "valid", dtype), upstream, x)

    # The outputs of one phase meet every `up`-th tap, at samples that lie evenly apart.
    (axis,), (start,), divisor = step.axes, starts, gcd(step.up, step.down)
    period, advance, taps = step.up // divisor, step.down // divisor, kernel.shape[axis]
    correlation = _correlation(step._replace(up=1, down=advance), "full", dtype)
    sums = upstream.new_zeros(*upstream.shape[:axis], taps, *upstream.shape[axis + 1 :])
    for output in range(min(period, upstream.shape[axis])):
        newest, phase = divmod(start + output * step.down, step.up)
        own, count = upstream[part(axis, output, None, period)], len(range(phase, taps, step.up))
        if count:
            last = newest + (own.shape[axis] - 1) * advance
            samples = between(x, 0, newest + 1 - count, last + 1)
            found = _range_of(call, correlation, own, samples, last - newest, count)
            sums = sums.index_add(axis, torch.arange(phase, taps, step.up, device=x.device), found)
    return sums


def _range_of(call: Call, step: Step, x: Tensor, taps: Tensor, first: int, count: int) -> Tensor:
    """Outputs of a step along one axis, in a range that may reach past those that it has."""
    (axis,) = step.axes
    length = _geometry.length(step, x.shape[axis], taps.shape[axis])
    inside = (min(max(first, 0), length), min(max(first + count, 0), length))
    return _extended(call(step._replace(outputs=inside), x, taps), axis, first - inside[0], count)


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
