"""A field is density and colour in space. Rendering and meshing know nothing else."""

import math
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from .cameras import Camera
from .errors import InputError
from .progress import Progress

Box = NDArray[np.float64]  # [2, 3]: lowest and highest corner


class Rays(NamedTuple):
    """The points `origins + t * directions` for t from `start` to `end`; none if start >= end.

    Rays come in bundles of close neighbours, [bundles, rays], which a field may march together.
    """

    origins: Tensor
    directions: Tensor
    start: Tensor
    end: Tensor


class Seen(NamedTuple):
    """What each ray met."""

    colour: Tensor  # sRGB, not multiplied by alpha
    alpha: Tensor
    t: Tensor  # where most of the light came from


class Solid(Protocol):
    """Matter with an inside and an outside, which is what a mesh needs."""

    def excess(self, points: Tensor) -> Tensor:
        """[N]: positive at those of points [N, 3] that are inside, and linear near the surface."""

    def colour(self, points: Tensor) -> Tensor:
        """sRGB [N, 3] from 0 to 1."""


class Quality(Enum):
    DRAFT = auto()  # for scrubbing: short cuts are welcome, within 40 dB
    PLAIN = auto()
    FINE = auto()  # for the final picture


class Tracer(Protocol):
    costly: bool  # each ray takes so long that a draft gains by tracing only some

    def trace(self, rays: Rays) -> Seen:
        """Volume rendering."""


class Field(Protocol):
    bounds: Box  # of the subject: what is framed, and meshed if nothing else is asked
    extent: Box  # of all that is drawn, which takes in a scene's background
    grain: float  # it has no detail smaller than this, at the subject
    sharp: bool  # all its light comes from surfaces, whose outlines are sharp at any size
    device: torch.device

    def facing(self, camera: Camera, quality: Quality, progress: Progress) -> Tracer:
        """For the rays of this camera."""

    def caution(self, camera: Camera) -> str:
        """Why its picture through this camera may be wrong; mostly empty."""

    def solid(self, box: Box, spacing: float, threshold: float, progress: Progress) -> Solid:
        """To be sampled `spacing` apart in `box`. Threshold 0 is the surface seen; 1 is within."""


class Density(Protocol):
    def log_density(self, points: Tensor) -> Tensor:
        """[N]: the logarithm of extinction per unit length at points [N, 3]."""

    def colour(self, points: Tensor) -> Tensor:
        """sRGB [N, 3] from 0 to 1."""


class Dense:
    """The solid in which the log density is over a level."""

    def __init__(self, density: Density, level: float, steepest: float = math.inf) -> None:
        """`steepest` is the most by which the log density changes over a unit of length."""
        self._density, self._level, self.colour = density, level, density.colour
        self.steepest = steepest

    def excess(self, points: Tensor) -> Tensor:
        return self._density.log_density(points) - self._level


class Cropped:
    """What a field has in a box."""

    def __init__(self, field: Field, box: ArrayLike) -> None:
        low, high = np.asarray(box, np.float64)
        self.extent = np.array(
            [np.maximum(low, field.extent[0]), np.minimum(high, field.extent[1])]
        )
        if not (self.extent[0] < self.extent[1]).all():
            raise InputError("The crop box holds no part of the model. Widen it.")
        self.bounds, self.grain, self.sharp = self.extent, field.grain, field.sharp
        self.device = field.device
        self.facing, self.caution, self.solid = field.facing, field.caution, field.solid


def clip_rays(origins: Tensor, directions: Tensor, bounds: Tensor, length: float) -> Rays:
    """Keep the part of each ray that is in the box and has t from 0 to `length`."""
    inverse = 1 / torch.where(directions == 0, 1e-20, directions)
    low, high = (bounds[0] - origins) * inverse, (bounds[1] - origins) * inverse
    start = torch.minimum(low, high).amax(-1).clamp(min=0)
    return Rays(origins, directions, start, torch.maximum(low, high).amin(-1).clamp(max=length))


def segment(before: Tensor, after: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """Opacity of a stretch of ray, and the fraction of it at which half of that is reached.

    Log density runs linearly from `before` to `after`, so both have a closed form, and a sharp
    surface is placed between two samples, not at one of them.
    """
    before = before.clamp(max=40)
    rise = after - before
    rise = torch.where(rise.abs() < 1e-3, 1e-3, rise)
    peak = torch.maximum(before, after).clamp(-60, 60).exp()
    opacity = -torch.expm1(length * peak * torch.expm1(-rise.abs()) / rise.abs())
    half = -torch.log1p(-opacity / 2)
    reached = before.clamp(min=-60).exp() + rise * half / length
    return opacity, ((reached.log() - before) / rise).nan_to_num(0.5).clamp(0, 1)


def integrate(field: Density, rays: Rays, samples: int = 512) -> Seen:
    """Volume rendering by even samples: the reference for a generator's `trace`."""
    span = (rays.end - rays.start).clamp(min=0)[..., None]
    t = rays.start[..., None] + span * torch.linspace(0, 1, samples, device=span.device)
    origins, directions = rays.origins[..., None, :], rays.directions[..., None, :]
    points = origins + t[..., None] * directions
    log_density = field.log_density(points.view(-1, 3)).view(t.shape)
    step = span / (samples - 1)
    length = step * directions.norm(dim=-1)
    opacity, fraction = segment(log_density[..., :-1], log_density[..., 1:], length)
    arriving = torch.cat([torch.ones_like(span), 1 - opacity[..., :-1]], -1).cumprod(-1)
    weights = opacity * arriving
    t = t[..., :-1] + fraction * step
    colours = torch.zeros(*t.shape, 3, device=t.device)
    lit = weights > 1e-5
    colours[lit] = field.colour((origins + t[..., None] * directions)[lit])
    alpha = weights.sum(-1)
    colour = (weights[..., None] * colours).sum(-2) / alpha.clamp(min=1e-9)[..., None]
    return Seen(colour, alpha, t.gather(-1, weights.argmax(-1, keepdim=True))[..., 0])
