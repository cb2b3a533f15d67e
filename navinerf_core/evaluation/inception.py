"""Inception v3 as FID uses it (the graph of 2015-12-05), on weights that the user supplies.

The file is a plain state dictionary, as pytorch-fid and torch-fidelity distribute it. Kernel sizes
and widths are read from the weights, so only the wiring is written here.
"""

import pickle
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, batch_norm, conv2d, interpolate, max_pool2d

from ..errors import InputError
from .features import Features

_SIDE_PX = 299


def inception(path: Path, device: torch.device) -> Features:
    try:
        network = _Network(torch.load(path, device, weights_only=True), device)
        network(torch.zeros(1, 3, 8, 8))
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not FID's Inception weights, such as pt_inception-2015-12-05-6726825d.pth."
        ) from error
    return Features("FID", "KID", network)


class _Network:
    def __init__(self, weights: dict[str, Tensor], device: torch.device) -> None:
        self._weights, self._device = weights, device

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        x = 2 * interpolate(pictures.to(self._device), _SIDE_PX, mode="bilinear") - 1
        x = self._conv(self._conv(x, "Conv2d_1a_3x3", 2), "Conv2d_2a_3x3", padded=False)
        x = max_pool2d(self._conv(x, "Conv2d_2b_3x3"), 3, 2)
        x = self._conv(self._conv(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", padded=False)
        x = max_pool2d(x, 3, 2)
        for block in ("5b", "5c", "5d"):
            x = self._keeping(x, block, "5x5_1 5x5_2", "3x3dbl_1 3x3dbl_2 3x3dbl_3")
        x = self._halving(x, "6a", "3x3", "3x3dbl_1 3x3dbl_2 3x3dbl_3")
        for block in ("6b", "6c", "6d", "6e"):
            double = "7x7dbl_1 7x7dbl_2 7x7dbl_3 7x7dbl_4 7x7dbl_5"
            x = self._keeping(x, block, "7x7_1 7x7_2 7x7_3", double)
        x = self._halving(x, "7a", "3x3_1 3x3_2", "7x7x3_1 7x7x3_2 7x7x3_3 7x7x3_4")
        for block in ("7b", "7c"):
            double = "3x3dbl_1 3x3dbl_2 3x3dbl_3a+3x3dbl_3b"
            x = self._keeping(x, block, "3x3_1 3x3_2a+3x3_2b", double)
        return x.mean((2, 3)).cpu()

    def _keeping(self, x: Tensor, block: str, *branches: str) -> Tensor:
        # The last block's maximum is a slip in the original graph, which every FID shares.
        pooled = max_pool2d(x, 3, 1, 1) if block == "7c" else avg_pool2d(x, 3, 1, 1, False, False)
        parts = [self._branch(x, block, branch) for branch in ("1x1", *branches)]
        return torch.cat([*parts, self._branch(pooled, block, "_pool")], 1)

    def _halving(self, x: Tensor, block: str, *branches: str) -> Tensor:
        parts = [self._branch(x, block, branch, 2) for branch in branches]
        return torch.cat([*parts, max_pool2d(x, 3, 2)], 1)

    def _branch(self, x: Tensor, block: str, layers: str, last_stride: int = 1) -> Tensor:
        """Layers follow each other; those joined by + run side by side."""
        steps = layers.split()
        for step in steps:
            stride = last_stride if step == steps[-1] else 1
            names = (f"Mixed_{block}.branch{name}" for name in step.split("+"))
            x = torch.cat([self._conv(x, name, stride) for name in names], 1)
        return x

    def _conv(self, x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        padding = "same" if padded and stride == 1 else "valid"
        x = conv2d(x, self._weights[f"{name}.conv.weight"], None, stride, padding)
        mean, variance, scale, shift = (
            self._weights[f"{name}.bn.{key}"]
            for key in ("running_mean", "running_var", "weight", "bias")
        )
        return batch_norm(x, mean, variance, scale, shift, eps=1e-3).relu()
