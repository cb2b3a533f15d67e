"""What training minimises: errors of distance and colour, sampled most where they are large."""

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from ...devices import fast_dtype
from .network import Synthesis
from .samples import FIXED_ONE, Pools

_GRID = 64
_CANDIDATES = 4  # surface points looked at for each one used
_SHELL = 0.004  # surface points are pushed about this far along their normal, either way
_DISTANCE_WEIGHT = 8.0


class Objective:
    def __init__(self, synthesis: Synthesis, pools: Pools, points: int = 512) -> None:
        self._synthesis, self._points = synthesis, points
        device = synthesis.half_size.device
        self._surface, self._volume = pools.surface.to(device), pools.volume.to(device)
        self._dtype = fast_dtype(device)
        self._recent_error = torch.full((_GRID**3,), 0.05, device=device)
        self.colour_error = self.distance_error = torch.zeros(())

    def __call__(self, objects: Tensor, codes: Tensor) -> Tensor:
        """The loss of each of `objects` [B], given its code [B, style_size]."""
        surface, cells = self._hard_points(objects)
        volume = _window(self._volume, objects, self._points // 4) / FIXED_ONE
        push = _SHELL * torch.randn_like(surface[..., 0]) * torch.rand_like(surface[..., 0])
        points = torch.cat(
            [surface[..., :3] + push[..., None] * surface[..., 3:6], volume[..., :3]], 1
        )
        target = torch.cat([push, volume[..., 3]], 1)

        net, near = self._synthesis, slice(self._points)
        weights = net.weights(codes[:, None].expand(-1, len(net.layers), -1), self._dtype)
        warped, features = net.template(weights, points)
        colour = net.colour(weights, warped[:, near], features[:, near])
        distance = net.distance(weights, features)
        colour_error = smooth_l1_loss(colour, surface[..., 6:], reduction="none", beta=0.02).mean(
            -1
        )
        distance_error = smooth_l1_loss(distance, target, reduction="none", beta=0.001)
        distance_error = distance_error * _DISTANCE_WEIGHT / (1 + target.abs() / 0.01)

        with torch.no_grad():
            error = (colour_error + 0.5 * distance_error[:, near]).flatten()
            self._recent_error[cells] = self._recent_error[cells].lerp(error, 0.03)
            self.colour_error = colour_error.mean()
            self.distance_error = distance_error.mean() / _DISTANCE_WEIGHT
        return colour_error.mean(1) + distance_error.mean(1)

    def _hard_points(self, objects: Tensor) -> tuple[Tensor, Tensor]:
        """Surface rows [B, points, 9], and the error grid's cell for each."""
        rows = _window(self._surface, objects, _CANDIDATES * self._points)
        x, y, z = ((rows[..., :3].int() + FIXED_ONE) * _GRID // (2 * FIXED_ONE)).unbind(-1)
        cells = ((x * _GRID + y) * _GRID + z).clamp(0, _GRID**3 - 1).long()
        share = (self._recent_error[cells] + 1e-3).cumsum(1)
        marks = (torch.arange(self._points, device=share.device) + 0.5) / self._points
        chosen = torch.searchsorted(share, marks * share[:, -1:])
        rows = rows.gather(1, chosen[..., None].expand(-1, -1, 9))
        return rows / FIXED_ONE, cells.gather(1, chosen).flatten()


def _window(pool: Tensor, objects: Tensor, count: int) -> Tensor:
    """A random run of `count` rows for each object."""
    start = int(torch.randint(pool.shape[1] - count + 1, ()))
    return pool[:, start : start + count].index_select(0, objects)
