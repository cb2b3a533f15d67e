"""Finds the code's redundant dimensions, so that training can go on without them.

Given spare room, codes bend: a trait such as skin tone takes one dimension for itself and another
for its square. Styles then lie on a curved sheet, which straight sliders and independent sampling
both leave. A bend shows as a direction that is a quadratic function of the other directions.
"""

import torch
from torch import Tensor

from ...independence import whitening

_PREDICTABLE = 0.5  # share of a direction's variance that the others must explain
_STEPS = 60


def straighten(codes: Tensor) -> Tensor:
    """Whitened codes [N, K] without the bends of `codes` [N, D]."""
    white = codes - codes.mean(0)
    white = white @ whitening(white)
    while white.shape[1] > 1:
        direction, explained = _most_predictable(white)
        print(white.shape[1], explained)
        if explained < _PREDICTABLE:
            break
        white = white @ _complement(direction)
    return white


def _complement(direction: Tensor) -> Tensor:
    return torch.linalg.svd(direction[None]).Vh[1:].T


def _products(values: Tensor) -> Tensor:
    rows, columns = torch.triu_indices(values.shape[1], values.shape[1])
    products = values[:, rows] * values[:, columns]
    return products - products.mean(0)


def _ridge(features: Tensor, targets: Tensor) -> Tensor:
    gram = features.T @ features + 0.01 * len(features) * torch.eye(features.shape[1])
    return torch.linalg.solve(gram, features.T @ targets)


def _most_predictable(white: Tensor) -> tuple[Tensor, float]:
    products = _products(white)
    fitted = products @ _ridge(products, white)
    starts = torch.linalg.eigh(fitted.T @ fitted).eigenvectors.T[-4:]
    found = [_refine(white, start) for start in starts]
    return max(found, key=lambda pair: pair[1])


def _refine(white: Tensor, start: Tensor) -> tuple[Tensor, float]:
    raw = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([raw], 0.04)
    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / _STEPS)
        direction = raw / raw.norm()
        along = white @ direction
        products = _products(white - along[:, None] * direction)
        error = (along - products @ _ridge(products.detach(), along.detach())).square().mean()
        optimiser.zero_grad()
        error.backward()
        optimiser.step()
    freedom = 1 - products.shape[1] / len(white)
    return direction.detach(), 1 - float(error) / freedom
