"""StyleNeRF as the rest of the product sees it."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...cameras import Camera, look_at
from ..viewing import Viewing
from .field import StyleNerfField
from .layers import Mapping, Modulated
from .painter import Painter
from .settings import Settings
from .synthesis import Synthesis

_DEVIATIONS = 2  # of a Gaussian camera, that count as trained


class StyleNerfGenerator(nn.Module):
    """Its space is the checkpoint's: Z is up, and a face looks along +X."""

    kind = "stylenerf"

    def __init__(self, settings: Settings) -> None:
        """With random weights."""
        super().__init__()
        self.latent_size, self.style_size = settings.z_dim, settings.w_dim
        self.background_size = settings.z_dim_bg
        self.layer_count = settings.field_styles + 2 * len(settings.blocks) + 1
        self.synthesis = Synthesis(settings)
        self._painter = Painter(self.synthesis)
        self.mapping = Mapping(
            settings.z_dim, settings.w_dim, settings.num_layers, settings.lr_multiplier
        )
        self.viewing = _viewing(settings)
        self.bounds = StyleNerfField.bounds_of(settings)
        self.requires_grad_(False)

    @classmethod
    def from_saved(cls, settings: Any, tensors: dict[str, Tensor]) -> "StyleNerfGenerator":
        generator = cls.hollow(Settings.model_validate(settings))
        generator.load_state_dict(tensors, assign=True)
        return generator

    @classmethod
    def hollow(cls, settings: Settings) -> "StyleNerfGenerator":
        """With the weights' names and shapes, but no memory for them."""
        with torch.device("meta"):
            return cls(settings)

    @property
    def device(self) -> torch.device:
        return self.mapping.w_avg.device

    def map(self, latents: Tensor) -> Tensor:
        return self.mapping.forward(latents)

    def typical(self) -> Tensor:
        return self.mapping.w_avg

    def style_weights(self) -> Tensor:
        return torch.cat([m.affine.weight for m in self.modules() if isinstance(m, Modulated)])

    def field(self, styles: Tensor, background: Tensor | None = None) -> StyleNerfField:
        return StyleNerfField(self._painter, self.viewing, styles, background)

    def camera(self, turn_deg: float, size: tuple[int, int]) -> Camera:
        settings, viewing = self.synthesis.settings, self.viewing
        angles = viewing.front + turn_deg, (viewing.lowest + viewing.highest) / 2
        return look_at(np.zeros(3), 2 * settings.half_frame, *angles, size, settings.fov)

    def random_backs(self, count: int) -> Tensor:
        """[count, 3]: directions to cameras, drawn as in training."""
        settings = self.synthesis.settings
        shares = (
            torch.randn(count, 2) / 2 + 0.5 if settings.gaussian_camera else torch.rand(count, 2)
        )
        low, high = torch.tensor([settings.range_u, settings.range_v]).T
        yaw, polar = low.lerp(high, shares).T
        backs = torch.stack([polar.sin() * yaw.cos(), polar.sin() * yaw.sin(), polar.cos()], 1)
        return backs.to(self.device)

    def settings(self) -> dict[str, Any]:
        return self.synthesis.settings.model_dump()


def _viewing(settings: Settings) -> Viewing:
    widths = _DEVIATIONS if settings.gaussian_camera else 1
    (yaw, reach), (polar, rise) = (
        (math.degrees(a + b) / 2, widths * math.degrees(abs(b - a)) / 2)
        for a, b in (settings.range_u, settings.range_v)
    )
    reach = 180 if reach > 179 else reach
    return Viewing(90 + yaw, reach, 90 - polar - rise, 90 - polar + rise)
