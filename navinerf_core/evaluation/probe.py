"""A small network that reads a family's true factors from pictures, to judge and name sliders by.

It learns from ground-truth renders alone, so it shares nothing with the generator that it judges.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field as Limits
from torch import Tensor, nn

from .. import tensor_file
from ..cameras import Camera
from ..errors import InputError
from ..fields import Field
from ..rendering import render

KIND = "probe"
MAX_VIEWS = 8
MAX_FACTORS = 64
SIDE_PX = 96

_WIDTHS = (4, 16, 32, 40, 40)
_PASSED_ON = 16  # channels, from each cell of a tower


class _Description(tensor_file.Description):
    factors: list[str] = Limits(min_length=2, max_length=MAX_FACTORS)
    cameras: list[dict[str, Any]] = Limits(min_length=1, max_length=MAX_VIEWS)


class Probe(nn.Module):
    """A *look* is the pixels of all its cameras in one list, [pixels, 4]: colour and relief."""

    depths: Tensor  # [views, 2]: the mean and the deviation in each view
    explained: Tensor  # [factors]: R squared, on objects that it did not learn from
    regions: Tensor  # [factors, pixels]: where each factor shows

    def __init__(self, factors: list[str], cameras: list[Camera]) -> None:
        super().__init__()
        self.factors, self.cameras = factors, [camera.within(SIDE_PX) for camera in cameras]
        self.sizes = [camera.width * camera.height for camera in self.cameras]
        self.register_buffer("depths", torch.ones(len(cameras), 2))
        self.register_buffer("explained", torch.zeros(len(factors)))
        self.register_buffer(
            "regions", torch.zeros(len(factors), sum(self.sizes), dtype=torch.bool)
        )
        self.towers = nn.ModuleList(_tower() for _ in cameras)
        cells = sum(-(-c.width // 16) * -(-c.height // 16) for c in self.cameras)
        self.head = nn.Sequential(
            nn.Linear(_PASSED_ON * cells, 112), nn.GELU(), nn.Linear(112, len(factors))
        )

    def forward(self, looks: Tensor) -> Tensor:
        """Standardised factors [B, factors]."""
        views = zip(self.towers, self.as_views(looks.float()), strict=True)
        return self.head.forward(torch.cat([tower(view) for tower, view in views], 1))

    def as_views(self, looks: Tensor) -> list[Tensor]:
        """[B, pixels, C] as a picture [B, C, height, width] for each camera."""
        parts = zip(looks.split(self.sizes, 1), self.cameras, strict=True)
        return [
            part.contiguous().unflatten(1, (c.height, c.width)).permute(0, 3, 1, 2)
            for part, c in parts
        ]

    def look(self, field: Field) -> Tensor:
        pictures = [render(field, camera, antialias=False) for camera in self.cameras]
        return self.joined([(p.rgba[..., :3], p.depth * (p.rgba[..., 3] > 0.5)) for p in pictures])

    def joined(self, views: list[tuple[NDArray[np.floating], NDArray[np.floating]]]) -> Tensor:
        """The look of each camera's sRGB and depth, which is 0 where empty."""
        parts = [
            np.dstack([2 * colour - 0.8, (mean - depth) / (2 * deviation)]) * (depth > 0)[..., None]
            for (colour, depth), (mean, deviation) in zip(views, self.depths.tolist(), strict=True)
        ]
        return torch.from_numpy(np.concatenate([part.reshape(-1, 4) for part in parts])).float()

    def save(self, path: Path) -> None:
        description = _Description(
            format_version=tensor_file.FORMAT_VERSION,
            kind=KIND,
            factors=self.factors,
            cameras=[camera.fields() for camera in self.cameras],
        )
        tensors = {k: t.half() if k.endswith("weight") else t for k, t in self.state_dict().items()}
        tensors["regions"] = torch.from_numpy(np.packbits(self.regions.numpy(), 1))
        tensor_file.save(path, description, tensors)

    @classmethod
    def load(cls, path: Path) -> "Probe":
        with tensor_file.opened(path, KIND) as (kind, text, tensors):
            if kind != KIND:
                raise InputError(f"{path} is not a probe.")
            description = _Description.model_validate_json(text)
            try:
                probe = cls(description.factors, list(map(Camera.from_fields, description.cameras)))
                bits = np.unpackbits(tensors["regions"].byte().numpy(), 1, sum(probe.sizes))
                probe.load_state_dict(tensors | {"regions": torch.from_numpy(bits)})
            except (RuntimeError, KeyError, ValueError, TypeError) as error:
                raise tensor_file.MismatchError("its weights do not fit its cameras") from error
        return probe.eval().requires_grad_(False)


def _tower() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(_WIDTHS):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.SiLU()]
    return nn.Sequential(*layers, nn.Conv2d(_WIDTHS[-1], _PASSED_ON, 1), nn.Flatten())
