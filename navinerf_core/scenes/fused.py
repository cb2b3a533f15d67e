"""Runs the CPU kernels on every core. It has the functions of `plain`, which documents them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import devices
from ..devices import across_cores, idle, in_turns
from ..fields import Rays
from . import kernels
from .voxels import Batch, Grid, LearningGrid, Lesson, Penalties

_LEAST_RAYS, _CELLS_A_TURN = 256, 1 << 15  # that are worth a thread


def trace(grid: Grid, rays: Rays) -> Tensor:
    seen = torch.empty(len(rays.origins), 5)
    _shared_out(kernels.trace, grid, rays, (seen.numpy(),), idle)
    return seen


def learn(
    grid: LearningGrid, batch: Batch, penalties: Penalties, meanwhile: Callable[[], object] = idle
) -> Lesson:
    count = len(batch.origins)
    lesson = Lesson(*torch.empty(len(Lesson._fields), count, 3))
    rays = Rays(batch.origins, batch.directions, torch.zeros(count), torch.full((count,), np.inf))
    rest = _arrays((grid.touched, grid.tally, *batch[2:], *lesson))
    _shared_out(kernels.learn, grid, rays, (penalties, *rest), meanwhile)
    return lesson


def _shared_out(kernel: Any, grid: Grid, rays: Rays, rest: Any, meanwhile: Any) -> None:
    """Each thread takes rays until none is left."""
    given = _arrays((grid.links, grid.corners, grid.cells)), _arrays(rays), np.zeros(1, np.int64)
    threads = min(devices.CPU_THREADS, -(-len(rays.origins) // _LEAST_RAYS))
    in_turns(lambda _: kernel(*given, *rest), range(threads), meanwhile)


def _arrays(tensors: tuple[Tensor, ...]) -> tuple[Any, ...]:
    return tuple(tensor.contiguous().numpy() for tensor in tensors)


def descend(grid: LearningGrid, rates: Tensor, memory: float, floor: float) -> None:
    across_cores(
        lambda *rows: kernels.descend(*rows, rates[None].numpy(), memory, floor),
        (grid.cells, grid.power, grid.touched),
        _CELLS_A_TURN,
    )
