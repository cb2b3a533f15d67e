"""What a voxel field is, and what training asks of it. Every engine computes this.

Space is the octree's unit cube, and directions have length 1. A cell holds 8 numbers: the log of
the density, three for colour, and four that brighten the colour by the direction of view. They are
interpolated first and activated after, so an edge can be sharper than a voxel. A ray takes one
sample in the middle of its way through each leaf.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .octree import Octree

CHANNELS = 8
MAX_CROSSINGS = 1024  # a ray ends after this many leaves
MAX_LOG_DENSITY = 20.0
COLOUR_REACH = 0.55  # colour = 0.5 + reach * x / sqrt(1 + x * x), so black and white are attained
LEAST_LIGHT = 2e-3  # a ray ends at the first leaf that less than this reaches
ROBUST_FROM = 0.1  # colour errors past this count as their size, not its square
SKETCH_REACH = 0.04  # no more is paid for light that is farther than this from the sketch
POSE_LIGHT = 0.01  # fainter samples give the camera no gradient
TALLY_LIGHT = 0.001  # fainter leaves are not tallied


class Batch(NamedTuple):
    """Rays, and what photos show along them."""

    origins: Tensor  # [N, 3]
    directions: Tensor  # [N, 3]
    colours: Tensor  # [N, 3], laid over the backdrops
    backdrops: Tensor  # [N, 3]
    spreads: Tensor  # [N]: a pixel's width at distance 1
    sketched: Tensor  # [N]: a rough distance to the surface, or 0


class Penalties(NamedTuple):
    """Weights of the terms that are added to each ray's colour error."""

    distance: float  # from a camera to the subject; depth t is measured as t / (t + distance)
    distortion: float  # light that comes from more than one depth
    unsketched: float  # light from elsewhere than the sketched distance
    stray_colour: float  # samples that differ from the pixel, and only average to it
    rough_density: float  # total variation within the leaves that are seen
    rough_colour: float
    rough_shine: float
    shine: float  # dependence on the direction of view


class Lesson(NamedTuple):
    """For each ray of a batch: its colour, and the loss's gradients."""

    colours: Tensor
    by_origin: Tensor
    by_direction: Tensor
    by_colour: Tensor  # of the photo


# Columns of the tally that training keeps for each leaf.
PEAK, LIGHT, ERROR, FOOTPRINT = range(4)  # the most light from it; sums of light, times each


class Grid:
    """An octree and its cells, as tensors on a device."""

    def __init__(self, tree: Octree, cells: Tensor) -> None:
        self.tree, self.cells, self.device = tree, cells, cells.device
        self.links = torch.from_numpy(tree.links).to(self.device)
        self.corners = torch.from_numpy(tree.corners).to(self.device)

    @property
    def values(self) -> Tensor:
        return self.cells[:, :CHANNELS]


class LearningGrid(Grid):
    """Each row of its cells is the values and then their gradients."""

    def __init__(self, tree: Octree, values: Tensor, power: Tensor) -> None:
        missing = 2 * CHANNELS - values.shape[1]
        super().__init__(tree, torch.nn.functional.pad(values, (0, missing)) if missing else values)
        self.power = power  # the running mean of each gradient's square
        self.touched = torch.zeros(len(values), dtype=torch.uint8, device=self.device)
        self.tally = torch.zeros(len(tree), 4, device=self.device)
