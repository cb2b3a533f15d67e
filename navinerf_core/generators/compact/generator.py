"""The compact generator as the rest of the product sees it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .field import CompactField
from .mapping import Mapping
from .network import Architecture, Synthesis


class CompactGenerator(nn.Module):
    kind = "compact"

    def __init__(self, synthesis: Synthesis, mapping: Mapping) -> None:
        super().__init__()
        self.synthesis, self.mapping = synthesis, mapping
        self.layer_count = len(synthesis.layers)
        self.style_size = synthesis.architecture.style_size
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

    def field(self, styles: Tensor) -> CompactField:
        return CompactField(self.synthesis, styles)

    def query(self, styles: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        net, box = self.synthesis, self.synthesis.architecture
        weights = net.weights(styles)
        warped, features = net.template(
            weights, (points - points.new_tensor(box.centre)) / box.radius
        )
        return net.distance(weights, features) * box.radius, net.colour(weights, warped, features)

    def settings(self) -> dict[str, Any]:
        return self.synthesis.architecture.model_dump()
