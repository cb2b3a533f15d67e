"""What training minimises: errors of distance and colour, sampled most where they are large."""

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from ...devices import fast_dtype
from .network import Synthesis
from .samples import FIXED_ONE, Pools

_GRID = 64
_CANDIDATES = 6  # points looked at for each one used
_SURFACE_POINTS = 448  # for each object and step
_VOLUME_POINTS = 192
_SHELL = 0.006  # surface points are pushed about this far along their normal, either way
_DISTANCE_WEIGHT = 8.0
_CLEARANCE = 0.002
_SIDE_WEIGHT = 16.0


class Objective:
    def __init__(self, pools: Pools, device: torch.device) -> None:
        self.count, self._dtype = len(pools.surface), fast_dtype(device)
        self._surface = _HardPoints(pools.surface.to(device), _SURFACE_POINTS)
        self._volume = _HardPoints(pools.volume.to(device), _VOLUME_POINTS)
        self.colour_error = self.distance_error = torch.zeros(())

    def __call__(self, net: Synthesis, objects: Tensor, codes: Tensor) -> Tensor:
        surface, volume = self._surface.draw(objects), self._volume.draw(objects)
        push = _SHELL * torch.randn_like(surface[..., 0]) * torch.rand_like(surface[..., 0])
        shell = surface[..., :3] + push[..., None] * surface[..., 3:6]
        points, target = (
            torch.cat([shell, volume[..., :3]], 1),
            torch.cat([push, volume[..., 3]], 1),
        )

        near, far = slice(_SURFACE_POINTS), slice(_SURFACE_POINTS, None)
        weights = net.weights(codes[:, None].expand(-1, len(net.layers), -1), self._dtype)
        warped, features = net.template(weights, points)
        colour = net.colour(weights, warped[:, near], features[:, near])
        distance = net.distance(weights, features)
        colour_error = smooth_l1_loss(colour, surface[..., 6:], reduction="none", beta=0.02)
        colour_error = colour_error.mean(-1)
        distance_error = smooth_l1_loss(distance, target, reduction="none", beta=0.001)
        distance_error = distance_error * _DISTANCE_WEIGHT / (1 + target.abs() / 0.01)
        # Being on the wrong side of the surface shows as a skin or a hole, so it costs extra.
        # Far inside is exempt: space that no camera saw is sometimes taken for that.
        wrong_side = (target.abs().clamp(max=_CLEARANCE) - target.sign() * distance).relu()
        distance_error = distance_error + _SIDE_WEIGHT * wrong_side * (target > -0.04)

        with torch.no_grad():
            self._surface.note(colour_error + 0.5 * distance_error[:, near])
            self._volume.note(distance_error[:, far])
            self.colour_error, self.distance_error = colour_error.mean(), distance_error.mean()
        return colour_error.mean(1) + distance_error.mean(1)


class _HardPoints:
    """Draws rows of a pool in proportion to the recent error at their place."""

    def __init__(self, pool: Tensor, count: int) -> None:
        self._pool, self._count = pool, count
        self._errors = torch.full((_GRID**3,), 0.05, device=pool.device)
        self._cells = torch.zeros(0)

    def draw(self, objects: Tensor) -> Tensor:
        """[B, count, columns]"""
        looked_at = _CANDIDATES * self._count
        start = int(torch.randint(self._pool.shape[1] - looked_at + 1, ()))
        rows = self._pool[:, start : start + looked_at].index_select(0, objects)
        x, y, z = ((rows[..., :3].int() + FIXED_ONE) * _GRID // (2 * FIXED_ONE)).unbind(-1)
        cells = ((x * _GRID + y) * _GRID + z).clamp(0, _GRID**3 - 1).long()
        share = (self._errors[cells] + 1e-3).cumsum(1)
        marks = (torch.arange(self._count, device=share.device) + 0.5) / self._count
        chosen = torch.searchsorted(share, marks * share[:, -1:])
        self._cells = cells.gather(1, chosen).flatten()
        return rows.gather(1, chosen[..., None].expand(-1, -1, rows.shape[2])) / FIXED_ONE

    def note(self, errors: Tensor) -> None:
        """The errors [B, count] at the points last drawn."""
        self._errors[self._cells] = self._errors[self._cells].lerp(errors.flatten(), 0.03)
