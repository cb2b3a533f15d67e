"""A StyleNeRF subject through any camera.

The upsampler knows one framing: square, upright and centred. So that picture is made from where
the camera stands, and the camera's rays look it up. Both have one centre of projection, so this is
exact, whatever the lens, shift or roll.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ...cameras import Camera, look_at
from ...fields import Box, Quality, Rays, Seen, Solid
from ...fusion import FusedViews
from ...progress import Progress, silent
from ..viewing import Viewing
from .painter import Painter
from .settings import Settings
from .synthesis import Frames

_CLOSEST = 2.5  # in half depths of the subject; from any closer the framing could not hold it
_MESH_VIEWS = 8


@dataclass(eq=False)
class StyleNerfField:
    painter: Painter
    viewing: Viewing
    styles: Tensor
    background: Tensor | None
    always_fine: bool = False
    sharp = False

    def __post_init__(self) -> None:
        self.settings = settings = self.painter.synthesis.settings
        self.device, self.bounds = self.styles.device, self.bounds_of(settings)
        self.grain = 2 * settings.half_frame / settings.img_resolution
        corner = settings.half_frame * (1 + 1 / _CLOSEST)
        reach = np.linalg.norm([corner, corner, _half_depth(settings)])
        self.extent = np.outer((-reach, reach), np.ones(3))

    @staticmethod
    def bounds_of(settings: Settings) -> Box:
        across = max(settings.half_frame, _half_depth(settings))
        return np.outer((-1, 1), (across, across, settings.half_frame))

    def caution(self, camera: Camera) -> str:
        return self.viewing.caution(camera)

    def facing(self, camera: Camera, quality: Quality, progress: Progress = silent) -> "Card":
        """Alpha and depth come from the upsampler's own few rays, or if fine from many more."""
        frames, fine = self._frames(camera), quality is Quality.FINE or self.always_fine
        picture, matte, steps = self.painter.paint(
            self.styles, self.background, frames, fine, progress
        )
        colour = (picture.permute(0, 3, 1, 2) + 1) / 2
        return Card(self.settings, frames, colour, matte, steps, self.background is not None)

    def solid(self, box: Box, spacing: float, threshold: float, progress: Progress) -> Solid:
        """The density is arbitrary wherever no training camera looked, so what is seen is fused."""
        settings, viewing = self.settings, self.viewing
        middle, rise = (
            (viewing.highest + viewing.lowest) / 2,
            (viewing.highest - viewing.lowest) / 2,
        )
        size = (settings.img_resolution,) * 2
        angles = [(0.0, middle)] + [
            (turn, middle + rise * (index % 2 - 0.5))
            for index, turn in enumerate(viewing.turns(_MESH_VIEWS))
        ]
        cameras = [
            look_at(np.zeros(3), 2 * settings.half_frame, viewing.front + a, b, size, settings.fov)
            for a, b in angles
        ]
        subject = replace(self, background=None, always_fine=True)
        return FusedViews(subject, cameras, box, spacing, threshold, progress)

    def _frames(self, camera: Camera) -> Frames:
        back, nearness = camera.world_from_camera[:3, 2], 0.0
        if not camera.orthographic:
            distance = float(np.linalg.norm(camera.position))
            back = camera.position if distance > 1e-9 else back
            nearness = 1 / max(distance, _CLOSEST * _half_depth(self.settings))
        return Frames(self.styles.new_tensor(back / np.linalg.norm(back))[None], nearness)


@dataclass
class Card:
    """One picture, standing at the origin and facing the camera."""

    settings: Settings
    frames: Frames
    colour: Tensor  # [1, 3, side, side]
    matte: Tensor  # [1, 2, N, N]: alpha, and depth multiplied by it
    steps: Tensor  # [N]: where the matte's rays lie across the picture
    opaque: bool
    costly = False

    def trace(self, rays: Rays) -> Seen:
        settings, back = self.settings, self.frames.backs[0]
        right, up = (axis[0] for axis in self.frames.axes())
        approach = (-rays.directions @ back).clamp(min=1e-9)
        t = rays.origins @ back / approach
        points = rays.origins + t[..., None] * rays.directions
        places = (points @ torch.stack([right, -up], 1) / settings.half_frame).clamp(-2, 2)[None]

        colour = grid_sample(self.colour, places, "bicubic", "border", False)[0].permute(1, 2, 0)
        on_matte = 2 * (places - self.steps[0]) / (self.steps[-1] - self.steps[0]) - 1
        alpha, depth = grid_sample(self.matte, on_matte, "bilinear", "border", True)[0]
        depth = (depth / alpha.clamp(min=1e-6)).clamp(*settings.depth_range)
        if self.opaque:
            depth, alpha = depth.where(alpha > 0.5, settings.depth_range[1]), torch.ones_like(alpha)
        t = t + (depth - settings.radius) / approach
        shown = (places[0].abs() <= 1).all(-1) & (rays.start <= t) & (t <= rays.end)
        return Seen(colour.clamp(0, 1), alpha.clamp(0, 1) * shown, t)


def _half_depth(settings: Settings) -> float:
    return max(abs(depth - settings.radius) for depth in settings.depth_range)
