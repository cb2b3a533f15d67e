"""The field that one set of styles makes."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from ...acceleration import has_gpu_kernels
from ...cameras import Camera
from ...fields import Box, Dense, Quality, Rays, Seen, Solid
from ...progress import Progress
from . import marching, marching_kernels
from .fused import FusedSynthesis
from .marching import SOFTNESS
from .network import PlainSynthesis, Synthesis, Weights

if TYPE_CHECKING:
    from .gpu_kernels import GpuSynthesis

_THRESHOLD_DEPTH = 0.02
_CARRY_STEPS = 16
_GRAIN_CELLS = 2.5  # of the finest shape planes: about the narrowest part that they can hold


class CompactField:
    sharp = True

    def __init__(self, synthesis: Synthesis, styles: Tensor, plain: bool = False) -> None:
        """If `plain`, it takes no short cut, and runs no kernel of ours but the planes'."""
        box = synthesis.architecture
        self._radius = box.radius
        self.bounds = self.extent = np.array(box.bounds)
        self.grain, self._plain = _GRAIN_CELLS * 2 * box.radius / max(box.shape_planes), plain
        self.device = synthesis.half_size.device
        self.costly = not has_gpu_kernels(self.device)
        self._centre = torch.tensor(box.centre, dtype=torch.float32, device=self.device)
        self._synthesis, self._weights = synthesis, synthesis.weights(styles[None])
        self._net = _network(synthesis, self._weights, plain)

    def facing(self, camera: Camera, quality: Quality, progress: Progress) -> Self:
        return self

    def caution(self, camera: Camera) -> str:
        return ""

    def solid(self, box: Box, spacing: float, threshold: float, progress: Progress) -> Solid:
        steepest = math.inf if self._plain else 1 / (SOFTNESS * self._radius)
        return Dense(self, self.level(threshold), steepest)

    def level(self, threshold: float) -> float:
        """The log density of a surface: 0 is the one seen, 1 clearly within it, -1 without."""
        return threshold * _THRESHOLD_DEPTH / SOFTNESS - math.log(SOFTNESS * self._radius)

    def log_density(self, points: Tensor) -> Tensor:
        return self.level(0) - self._net.distance(self._unit(points)) / SOFTNESS

    def colour(self, points: Tensor) -> Tensor:
        return self._net.colour(self._unit(points)).clamp(0, 1)

    def carry(self, points: Tensor, other: "CompactField", steps: int = _CARRY_STEPS) -> Tensor:
        """The points of `other` that have the same places in the template as these have here."""
        net, start = self._synthesis, self._unit(points)[None]
        goal, places = net.template(self._weights, start)[0], start.clone()
        for _ in range(steps):
            places += 0.5 * (goal - net.template(other._weights, places)[0]) * net.half_size
        return places[0] * self._radius + self._centre

    def trace(self, rays: Rays) -> Seen:
        if isinstance(self._net, FusedSynthesis):
            return marching_kernels.trace(self._net, rays, self._centre, self._radius)
        norms = rays.directions.norm(dim=-1)
        scale, directions = norms / self._radius, rays.directions / norms[..., None]
        unit = Rays(self._unit(rays.origins), directions, rays.start * scale, rays.end * scale)
        net = self._net
        seen = marching.trace(net, unit) if isinstance(net, PlainSynthesis) else net.trace(unit)
        return seen._replace(t=seen.t / scale)

    def _unit(self, points: Tensor) -> Tensor:
        return (points - self._centre) / self._radius


def _network(
    synthesis: Synthesis, weights: Weights, plain: bool
) -> "PlainSynthesis | FusedSynthesis | GpuSynthesis":
    device = synthesis.half_size.device
    if not plain and device.type == "cpu":
        return FusedSynthesis(synthesis, weights)
    if not plain and has_gpu_kernels(device):
        from .gpu_kernels import GpuSynthesis

        if GpuSynthesis.fits(weights):
            return GpuSynthesis(synthesis, weights)
    return PlainSynthesis(synthesis, weights)
