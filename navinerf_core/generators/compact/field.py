"""The field that one set of styles makes, and the quick way through it.

Density is exp(-distance / SOFTNESS) / SOFTNESS in unit space. As the distance also says how far
the next matter is, a ray needs a handful of samples where even spacing would need hundreds.
"""

import math

import numpy as np
import torch
from torch import Tensor

from ...fields import AnyView, Box, Dense, Rays, Seen, Solid, segment
from ...progress import Progress
from .fused import FusedSynthesis
from .network import PlainSynthesis, Synthesis

SOFTNESS = 4e-5  # more would draw outlines wider than the mesh, as grazing rays gather density
_THRESHOLD_DEPTH = 0.02
_CARRY_STEPS = 16
_CONE_STEPS = 26
_MAX_STEPS = 160
_OVERSHOOT = 0.0008  # steps aim this far under the surface, so that they cross it
_LONGEST_GUESS = 0.003  # how far a step may go past the distance known to be empty
_TOO_DEEP = -0.002  # a step that lands deeper is retried, as the surface would be badly placed


class CompactField(AnyView):
    def __init__(self, synthesis: Synthesis, styles: Tensor) -> None:
        box = synthesis.architecture
        self._radius = box.radius
        self.bounds = self.extent = np.array(box.bounds)
        self.grain = 0.0
        self.device = synthesis.half_size.device
        self._centre = torch.tensor(box.centre, dtype=torch.float32, device=self.device)
        kind = FusedSynthesis if self.device.type == "cpu" else PlainSynthesis
        self._synthesis, self._weights = synthesis, synthesis.weights(styles[None])
        self._net = kind(synthesis, self._weights)

    def solid(self, box: Box, spacing: float, threshold: float, progress: Progress) -> Solid:
        return Dense(self, self.level(threshold))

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
        """The surface is so thin that each ray is coloured once, where it met the most matter."""
        norms = rays.directions.norm(dim=-1)
        scale = norms / self._radius
        origins, directions = self._unit(rays.origins), rays.directions / norms[..., None]
        start, end = rays.start * scale, rays.end * scale
        start = torch.maximum(start, self._clear_until(Rays(origins, directions, start, end)))
        alpha, t = self._march(
            Rays(*(part.flatten(0, 1) for part in (origins, directions, start, end)))
        )
        alpha, t = alpha.view_as(start), t.view_as(start)
        colour, met = torch.zeros_like(origins), alpha > 1e-3
        colour[met] = self._net.colour((origins + t[..., None] * directions)[met]).clamp(0, 1)
        return Seen(colour, alpha, t / scale)

    def _clear_until(self, rays: Rays) -> Tensor:
        """[bundles, 1]: how far a cone round each bundle gets before it nears matter."""
        origin, direction = rays.origins.mean(1), rays.directions.mean(1)
        width = (rays.origins - origin[:, None]).norm(dim=-1).amax(1)
        spread = (rays.directions - direction[:, None]).norm(dim=-1).amax(1)
        crosses = rays.start < rays.end
        t = torch.where(crosses, rays.start, torch.inf).amin(1)
        end = torch.where(crosses, rays.end, -torch.inf).amax(1)
        live = (t < end).nonzero()[:, 0]
        for _ in range(_CONE_STEPS):
            at = t[live]
            distance = self._net.distance(origin[live] + at[:, None] * direction[live])
            room = 0.9 * distance - width[live] - spread[live] * at
            t[live] = at = at + room.clamp(min=0)
            live = live[(room > 0.006) & (at < end[live])]
            if not len(live):
                break
        return t[:, None]

    def _march(self, rays: Rays) -> tuple[Tensor, Tensor]:
        """Alpha, and t of the heaviest segment, for a flat list of rays with unit directions."""
        alphas, places = torch.zeros_like(rays.start), torch.zeros_like(rays.start)
        live = (rays.start < rays.end).nonzero()[:, 0]
        origins, directions, t, end = (part[live] for part in rays)
        distance = self._net.distance(origins + t[:, None] * directions)
        step = _next_step(distance, torch.full_like(t, 0.7))
        alpha, heaviest, place = torch.zeros(3, len(live), device=self.device)
        offset = -math.log(SOFTNESS)
        for _ in range(_MAX_STEPS):
            step = torch.minimum(step, end - t)
            ahead = self._net.distance(origins + (t + step)[:, None] * directions)
            slope = (distance - ahead) / step
            retry = (ahead < _TOO_DEEP) & (distance > 0) & (step > 4 * _OVERSHOOT)
            opacity, fraction = segment(
                offset - distance / SOFTNESS, offset - ahead / SOFTNESS, step
            )
            weight = torch.where(retry, 0, opacity * (1 - alpha))
            place = torch.where(weight > heaviest, t + fraction * step, place)
            alpha, heaviest = alpha + weight, torch.maximum(heaviest, weight)
            t, distance = torch.where(retry, t, t + step), torch.where(retry, distance, ahead)
            step = _next_step(distance, slope)

            alphas[live], places[live] = alpha, place
            going = ((alpha < 0.999) & (t < end - 1e-6)).nonzero()[:, 0]
            if not len(going):
                break
            state = (live, origins, directions, t, end, distance, step, alpha, heaviest, place)
            live, origins, directions, t, end, distance, step, alpha, heaviest, place = (
                part.index_select(0, going) for part in state
            )
        return alphas, places

    def _unit(self, points: Tensor) -> Tensor:
        return (points - self._centre) / self._radius


def _next_step(distance: Tensor, slope: Tensor) -> Tensor:
    """To just under the surface, if the distance goes on falling at `slope`."""
    clear = distance.clamp(min=0)
    return torch.minimum((clear + _OVERSHOOT) / slope.clamp(min=0.1), clear + _LONGEST_GUESS)
