"""Runs the CPU kernels on every core. It has the functions of `plain`, which documents them."""

from functools import partial

import torch
from torch import Tensor

from ..devices import across_cores
from ..fields import Rays
from . import kernels
from .voxels import Batch, Grid, LearningGrid, Lesson, Penalties

_LEAST_RAYS, _LEAST_CELLS = 128, 20_000  # fewer are not worth waking a thread for


def trace(grid: Grid, rays: Rays) -> Tensor:
    seen = torch.empty(len(rays.origins), 5)
    field = (grid.tree.children, grid.tree.corners, grid.cells.numpy())
    across_cores(partial(kernels.trace, *field), (*rays, seen), _LEAST_RAYS)
    return seen


def learn(grid: LearningGrid, batch: Batch, penalties: Penalties) -> Lesson:
    lesson = Lesson(*torch.empty(len(Lesson._fields), len(batch.origins), 3))
    state = (each.numpy() for each in (grid.cells, grid.touched, grid.tally))
    kernel = partial(kernels.learn, grid.tree.children, grid.tree.corners, *state, penalties)
    across_cores(kernel, (*batch, *lesson), _LEAST_RAYS)
    return lesson


def descend(grid: LearningGrid, rates: Tensor, memory: float, floor: float) -> None:
    across_cores(
        lambda *rows: kernels.descend(*rows, rates[None].numpy(), memory, floor),
        (grid.cells, grid.power, grid.touched),
        _LEAST_CELLS,
    )
