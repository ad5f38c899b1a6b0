"""Finds the biquad that made a signal out of noise, by PyTorch's gradients through lfilter.

It runs on a GPU if there is one, where the coefficients then stay.
"""

import math

import torch

from firnace import signal

STEPS = 400


def denominator(poles: torch.Tensor) -> torch.Tensor:
    """From any two numbers, a pair of poles that lies inside the unit circle."""
    radius, angle = torch.sigmoid(poles[0]), math.pi * torch.sigmoid(poles[1])
    return torch.stack([torch.ones_like(radius), -2 * radius * torch.cos(angle), radius**2])


def main() -> None:
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        noise = torch.randn(4096)
        wanted_b, wanted_a = torch.tensor([0.2, 0.1, -0.15]), torch.tensor([1, -1.3, 0.8])
        b, poles = torch.zeros(3, requires_grad=True), torch.zeros(2, requires_grad=True)
    target = signal.lfilter(wanted_b, wanted_a, noise)

    optimizer = torch.optim.Adam([b, poles], lr=0.03)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = (signal.lfilter(b, denominator(poles), noise) - target).square().mean()
        loss.backward()
        optimizer.step()

    found, wanted = torch.cat([b, denominator(poles)]).detach(), torch.cat([wanted_b, wanted_a])
    print("b and a:", *(f"{value:.3f}" for value in found))
    if not torch.allclose(found, wanted, atol=0.01):
        raise SystemExit("the fit has missed the filter")


if __name__ == "__main__":
    main()
