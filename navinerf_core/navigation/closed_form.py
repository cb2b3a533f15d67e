"""The two baselines that need no rendering. Each gives whitened directions, strongest first."""

import torch
from torch import Tensor

from .space import StyleSpace


def ganspace(space: StyleSpace, count: int) -> Tensor:
    """The principal axes of W (Härkönen et al., 2020)."""
    return torch.eye(count, len(space.axes), device=space.axes.device)


def sefa(space: StyleSpace, count: int) -> Tensor:
    """The directions in W that the layers' weights stretch most (Shen and Zhou, 2021)."""
    weights = space.generator.style_weights()
    _, directions = torch.linalg.eigh((weights.T @ weights).cpu())
    return directions.flip(1).T[:count].to(weights.device) @ space.whitening
