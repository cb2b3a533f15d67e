"""A solid's excess on a grid: everywhere, or exactly only where the surface can be."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..devices import cores_left_to_kernels
from ..fields import Dense, Solid
from ..progress import Progress

_COARSEST = 8  # cells between the first samples
_SLAB = 4 * _COARSEST  # planes that are held at once
_BAND = 3  # coarser cells within which a finer sample is taken. With 1, some of a mouth is lost


@cores_left_to_kernels()
def sample(solid: Solid, axes: list[Tensor], progress: Progress) -> NDArray[np.float32]:
    """Inside an empty border, which caps whatever the box cuts."""
    x, y, z = axes
    excess = np.full((len(x) + 2, len(y) + 2, len(z) + 2), -1e6, np.float32)
    banded = isinstance(solid, Dense) and np.isfinite(solid.steepest)
    for first in range(0, len(x), planes := _SLAB if banded else 1):
        progress(first / len(x), "Sampling the density")
        count = min(planes, len(x) - first)
        if isinstance(solid, Dense) and banded:
            values = _near_surface(solid, axes, first, count)
        else:
            points = torch.cartesian_prod(x[first : first + 1], y, z)
            values = solid.excess(points).view(1, len(y), len(z))
        # A sample on the level itself would put several vertices in one place.
        values.masked_fill_(values.abs() < 0.02, 0.02)
        excess[first + 1 : first + 1 + count, 1:-1, 1:-1] = values.cpu().numpy()
    return excess


def _near_surface(solid: Dense, axes: list[Tensor], first: int, count: int) -> Tensor:
    """Each halving interpolates, and asks the solid only where the result is close to 0."""
    counts = count, len(axes[1]), len(axes[2])
    low = torch.stack([axes[0][first], axes[1][0], axes[2][0]])
    cell = torch.stack([(axis[-1] - axis[0]) / (len(axis) - 1) for axis in axes])
    steps = [torch.arange(0, n - 1 + _COARSEST, _COARSEST, device=low.device) for n in counts]
    values = solid.excess(low + cell * torch.cartesian_prod(*steps)).view(*map(len, steps))
    stride = _COARSEST
    while stride > 1:
        for axis in (2, 1, 0):
            values = _halved(values.movedim(axis, 0)).movedim(0, axis)
        close = values.abs() < _BAND * stride * float(cell.max()) * solid.steepest
        close[::2, ::2, ::2], stride = False, stride // 2
        places = close.nonzero()
        values[places.unbind(1)] = solid.excess(low + cell * stride * places)
    return values[: counts[0], : counts[1], : counts[2]]


def _halved(values: Tensor) -> Tensor:
    """With a mean between each two along the first axis."""
    finer = values.new_empty(2 * len(values) - 1, *values.shape[1:])
    finer[::2] = values
    torch.lerp(values[:-1], values[1:], 0.5, out=finer[1::2])
    return finer
