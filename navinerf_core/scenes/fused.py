"""Runs the CPU kernels on every core. It has the functions of `plain`, which documents them."""

from functools import partial

import torch
from torch import Tensor

from ..devices import across_cores
from ..fields import Rays
from . import kernels
from .voxels import Batch, Grid, LearningGrid, Lesson, Penalties

_RAYS_A_TURN, _CELLS_A_TURN = 256, 1 << 15


def trace(grid: Grid, rays: Rays) -> Tensor:
    seen = torch.empty(len(rays.origins), 5)
    field = (grid.tree.children, grid.tree.corners, grid.cells.numpy())
    across_cores(partial(kernels.trace, *field), (*rays, seen), _RAYS_A_TURN)
    return seen


def learn(grid: LearningGrid, batch: Batch, penalties: Penalties) -> Lesson:
    lesson = Lesson(*torch.empty(len(Lesson._fields), len(batch.origins), 3))
    state = (each.numpy() for each in (grid.cells, grid.touched, grid.tally))
    kernel = partial(kernels.learn, grid.tree.children, grid.tree.corners, *state, penalties)
    across_cores(kernel, (*batch, *lesson), _RAYS_A_TURN)
    return lesson


def descend(grid: LearningGrid, rates: Tensor, memory: float, floor: float) -> None:
    across_cores(
        lambda *rows: kernels.descend(*rows, rates[None].numpy(), memory, floor),
        (grid.cells, grid.power, grid.touched),
        _CELLS_A_TURN,
    )
