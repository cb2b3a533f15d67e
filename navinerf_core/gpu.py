"""Runs CUDA kernels on tensors. With NUMBA_ENABLE_CUDASIM=1, Numba's simulator runs them."""

from typing import Any

import torch
from numba import cuda
from torch import Tensor

kernel: Any = cuda.jit(cache=True)
inline: Any = cuda.jit(device=True, inline="always")
routine: Any = cuda.jit(device=True)

_BLOCK = 128

cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # small launches are meant


def launch(function: Any, threads: int, *arguments: Any) -> None:
    """On PyTorch's stream, so that it keeps its place among tensor operations."""
    if not threads:
        return
    device = next(each.device for each in arguments if isinstance(each, Tensor))
    given = arrays(arguments)
    grid = -(-threads // _BLOCK), min(threads, _BLOCK)
    if device.type == "cpu":
        function[grid](*given)
        return
    with cuda.gpus[device.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(device).cuda_stream)
        function[(*grid, stream)](*given)


def arrays(value: Any) -> Any:
    """Tensors as views, also in tuples. One that a kernel writes to must be contiguous."""
    if isinstance(value, tuple):
        return tuple(map(arrays, value))
    if not isinstance(value, Tensor):
        return value
    tensor = value.detach().contiguous()
    return tensor.numpy() if tensor.is_cpu else cuda.as_cuda_array(tensor, sync=False)
