"""Independent component analysis, for marginals that are flat, bounded or lopsided."""

from collections.abc import Callable

import torch
from torch import Tensor

_STARTS = 4  # as one alone may end with two factors mixed


def whitening(samples: Tensor) -> Tensor:
    """[D, D]: `(samples - mean) @ whitening` has unit covariance."""
    variances, axes = torch.linalg.eigh(torch.atleast_2d(samples.T.cov()))
    return axes * variances.clamp(min=1e-6 * float(variances[-1]) + 1e-20).rsqrt()


def entropy(components: Tensor, bins: int = 64, width: float = 0.12) -> Tensor:
    """[K]: of each column of standardised `components` [N, K], from a smoothed histogram."""
    position = (components.T.clamp(-4.99, 4.99) + 5) * (bins - 1) / 10
    cell = position.detach().long()
    counts = components.new_zeros(components.shape[1], bins)
    counts = counts.scatter_add(1, cell, cell + 1 - position).scatter_add(
        1, cell + 1, position - cell
    )
    centres = torch.linspace(-5, 5, bins, device=components.device)
    blur = (-0.5 * ((centres[:, None] - centres) / width) ** 2).softmax(1)
    share = counts @ blur / len(components) + 1e-9
    return -(share * share.log()).sum(1)


def negentropy(components: Tensor) -> Tensor:
    """[K]: how far each standardised column is from a Gaussian. An even spread has about 0.12."""
    gaussian = torch.special.ndtri(torch.linspace(0, 1, 20_002)[1:-1, None]).to(components)
    return entropy(gaussian) - entropy(components)


def independent_rotation(white: Tensor, steps: int = 600) -> Tensor:
    """[D, D]: the rotation of whitened samples [N, D] whose columns are least alike a Gaussian."""

    def cost(rotation: Tensor, left: float) -> Tensor:
        return entropy(white @ rotation, width=0.1 + 0.5 * left**2).sum()

    random, size = torch.Generator().manual_seed(0), white.shape[1]
    starts = [torch.linalg.qr(torch.randn(size, size, generator=random)).Q for _ in range(_STARTS)]
    ends = [s @ least_rotation(lambda r, left: cost(s @ r, left), size, steps) for s in starts]  # noqa: B023
    return min(ends, key=lambda rotation: float(cost(rotation, 0)))


def least_rotation(cost: Callable[[Tensor, float], Tensor], size: int, steps: int = 600) -> Tensor:
    """[size, size]: by descent on `cost`, which is also told what share of the steps is left."""
    rotation = torch.eye(size)
    velocity = torch.zeros(size, size)
    for step in range(steps):
        left = 1 - step / steps
        turn = torch.zeros(size, size, requires_grad=True)
        with torch.enable_grad():
            total = cost(rotation @ (torch.eye(size) + turn - turn.T), left)
        velocity = 0.8 * velocity + torch.autograd.grad(total, turn)[0]
        pace = 0.02 * left / (velocity.square().mean().sqrt() + 1e-12)
        rotation = rotation @ torch.linalg.matrix_exp(-pace * velocity)
    return rotation
