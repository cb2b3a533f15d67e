"""The compact generator as the rest of the product sees it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...cameras import Camera, framing
from ..viewing import Viewing
from .field import CompactField
from .mapping import Mapping
from .network import Architecture, StyledLayer, Synthesis, Weights


class CompactGenerator(nn.Module):
    kind = "compact"
    background_size = 0
    viewing = Viewing()

    def __init__(self, synthesis: Synthesis, mapping: Mapping) -> None:
        super().__init__()
        self.synthesis, self.mapping = synthesis, mapping
        self.layer_count = len(synthesis.layers)
        self.latent_size = self.style_size = synthesis.architecture.style_size
        self.bounds = np.array(synthesis.architecture.bounds)
        self.requires_grad_(False)

    @classmethod
    def from_saved(cls, settings: Any, tensors: dict[str, Tensor]) -> "CompactGenerator":
        architecture = Architecture.model_validate(settings)
        generator = cls(Synthesis(architecture), Mapping(architecture.style_size))
        generator.load_state_dict(tensors)
        return generator

    @property
    def device(self) -> torch.device:
        return self.synthesis.half_size.device

    def map(self, latents: Tensor) -> Tensor:
        return self.mapping.forward(latents)

    def typical(self) -> Tensor:
        return self.map(torch.zeros(self.latent_size, device=self.device))

    def style_weights(self) -> Tensor:
        layers = (layer for layer in self.modules() if isinstance(layer, StyledLayer))
        return torch.cat([layer.slope(self.typical()) for layer in layers])

    def field(self, styles: Tensor, background: Tensor | None = None) -> CompactField:
        return CompactField(self.synthesis, styles)

    def camera(self, turn_deg: float, size: tuple[int, int]) -> Camera:
        return framing(self.bounds, turn_deg, size=size)

    def query(self, styles: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Signed distance [B, N] and sRGB [B, N, 3] at points [B, N, 3], for styles [B, layers, _].

        Differentiable in the styles and the points.
        """
        weights, warped, features, distance = self._shape(styles, points)
        return distance, self.synthesis.colour(weights, warped, features)

    def distance(self, styles: Tensor, points: Tensor) -> Tensor:
        return self._shape(styles, points)[-1]

    def settings(self) -> dict[str, Any]:
        return self.synthesis.architecture.model_dump()

    def _shape(self, styles: Tensor, points: Tensor) -> tuple[Weights, Tensor, Tensor, Tensor]:
        net, box = self.synthesis, self.synthesis.architecture
        weights, unit = net.weights(styles), (points - points.new_tensor(box.centre)) / box.radius
        warped, features = net.template(weights, unit)
        return weights, warped, features, net.distance(weights, features) * box.radius
