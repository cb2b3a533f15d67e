"""A voxel field as a scene holds it."""

import torch
from torch import Tensor

from ..fields import Rays
from . import plain
from .engines import engine_for
from .octree import Octree
from .voxels import CHANNELS, Grid

_OPAQUE = 0.99  # rays end before all their light is met, so this much counts as all


class VoxelRadiance:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.device = grid, grid.device

    @classmethod
    def from_saved(cls, tensors: dict[str, Tensor], device: torch.device) -> "VoxelRadiance":
        tree = Octree.from_kinds(tensors["tree"].numpy())
        if tensors["cells"].shape != (tree.cell_count, CHANNELS):
            raise ValueError("the cells do not fit the tree")
        return cls(Grid(tree, tensors["cells"].to(device)))

    def state_dict(self) -> dict[str, Tensor]:
        return {"tree": torch.from_numpy(self.grid.tree.kinds()), "cells": self.grid.values}

    def trace(self, rays: Rays) -> Tensor:
        seen = engine_for(self.device).trace(self.grid, rays)
        seen[:, :4] /= seen[:, 3:4].clamp(min=_OPAQUE)
        return seen

    def samples(self, rays: Rays) -> Tensor:
        return plain.samples(self.grid, rays)
