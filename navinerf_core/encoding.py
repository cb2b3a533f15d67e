"""Sinusoidal positional encoding, which lets an MLP learn fine detail."""

import torch
from torch import Tensor


def encode(values: Tensor, bands: int) -> Tensor:
    """[..., D] to [..., D * (1 + 2 * bands)]: x, then the sines and cosines of 2^k * pi * x."""
    frequencies = torch.pi * 2.0 ** torch.arange(bands, device=values.device)
    angles = (values[..., None] * frequencies).flatten(-2)
    return torch.cat([values, angles.sin(), angles.cos()], -1)


def encoded_size(dimensions: int, bands: int) -> int:
    return dimensions * (1 + 2 * bands)
