"""Picks the module that renders and trains a voxel field. `plain` documents their functions."""

from types import ModuleType

import torch

from ..acceleration import has_gpu_kernels
from . import fused, plain


def engine_for(device: torch.device) -> ModuleType:
    if has_gpu_kernels(device):
        from . import gpu_kernels

        return gpu_kernels
    return fused if device.type == "cpu" else plain
