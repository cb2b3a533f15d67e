"""The synthesis network: per-layer styles and points in, signed distance and colour out.

Points are in unit space: the model's box, centred, with a longest half-side of 1. A warp carries
each point to a template that all objects share, where planes hold the detail.
"""

from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from torch import Tensor, nn

from .planes import TriPlanes

REACH = 0.25  # distances are learned up to this, and level off beyond it
OUTPUT_SCALE = 0.1  # of warps and distances, so that the networks work with numbers near 1
_CURVES = 64
_POINTS_AT_ONCE = 1 << 19
WARP_OUTPUTS = 8  # a shift, and five hints for what no shift can do, such as opening a mouth

Weights = list[tuple[Tensor, Tensor]]
"""For each layer, a matrix [B, in, out] and a bias [B, 1, out] with the style applied."""

_Point = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
# The limits keep a damaged file from claiming more than about 1 GB.
_Sizes = Annotated[
    tuple[Annotated[int, Field(ge=2, le=1024)], ...], Field(min_length=1, max_length=3)
]


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    bounds: tuple[_Point, _Point]  # the lowest and highest corner, in the data's units
    style_size: int = Field(default=32, ge=1, le=512)
    warp_planes: _Sizes
    shape_planes: _Sizes
    detail_planes: _Sizes
    warp_widths: _Sizes = (64, 64, 64)
    shape_widths: _Sizes = (64, 32)
    colour_widths: _Sizes = (96, 96)

    @model_validator(mode="after")
    def _has_volume(self) -> "Architecture":
        if any(low >= high for low, high in zip(*self.bounds, strict=True)):
            raise ValueError("the bounds enclose nothing")
        return self

    @property
    def centre(self) -> NDArray[np.float64]:
        return np.mean(self.bounds, 0)

    @property
    def radius(self) -> float:
        """The length, in the data's units, of 1 in unit space."""
        return float(np.ptp(self.bounds, axis=0).max() / 2)

    @property
    def half_size(self) -> list[float]:
        return list(np.ptp(self.bounds, axis=0) / 2 / self.radius)


class StyledLayer(nn.Module):
    """A linear layer whose inputs are scaled, and outputs shifted, by a style.

    The layer reads the style and also curved functions of it. Without those, codes must bend to
    hold such terms themselves, and a straight slider leaves the styles that were trained.
    """

    def __init__(self, inputs: int, outputs: int, style_size: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.curves = nn.Parameter(torch.randn(style_size + 1, _CURVES) * 0.3)
        terms = style_size + _CURVES
        self.affine = nn.Parameter(torch.randn(terms, inputs + outputs) * 0.2 * min(gain, 1))

    def forward(self, style: Tensor) -> tuple[Tensor, Tensor]:
        scale, shift = self._modulation(style).split(list(self.weight.shape), 1)
        return self.weight * (1 + scale[:, :, None]), (self.bias + shift)[:, None]

    def slope(self, style: Tensor) -> Tensor:
        """[inputs + outputs, style_size]: how scales and shifts change with the style, near one."""
        steps = 0.01 * torch.eye(len(style), device=style.device)
        return (self._modulation(style + steps) - self._modulation(style - steps)).T / 0.02

    def _modulation(self, style: Tensor) -> Tensor:
        curved = nn.functional.gelu(torch.addmm(self.curves[0], style, self.curves[1:]))
        return torch.cat([style, curved], 1) @ self.affine / style.shape[1] ** 0.5


class Synthesis(nn.Module):
    half_size: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        half_size = architecture.half_size
        self.register_buffer("half_size", torch.tensor(half_size, dtype=torch.float32), False)
        self.warp_planes = TriPlanes(half_size, architecture.warp_planes)
        self.shape_planes = TriPlanes(half_size, architecture.shape_planes)
        self.detail_planes = TriPlanes(half_size, architecture.detail_planes)
        shared = self.shape_planes.width + WARP_OUTPUTS
        layers: list[StyledLayer] = []
        spans = []
        for sizes in (
            (self.warp_planes.width, *architecture.warp_widths, WARP_OUTPUTS),
            (shared, *architecture.shape_widths, 1),
            (shared + self.detail_planes.width, *architecture.colour_widths, 3),
        ):
            spans.append(slice(len(layers), len(layers) + len(sizes) - 1))
            gains = [2**0.5] * (len(sizes) - 2) + [0.1]
            for pair, gain in zip(pairwise(sizes), gains, strict=True):
                layers.append(StyledLayer(*pair, architecture.style_size, gain))
        self.layers = nn.ModuleList(layers)
        self.warp_layers, self.shape_layers, self.colour_layers = spans

    @torch.no_grad()
    def restyled(self, lift: Tensor) -> "Synthesis":
        """A copy whose style s does what `s @ lift` does here."""
        size, old_size = lift.shape
        state = self.state_dict()
        for index in range(len(self.layers)):
            curves, affine = f"layers.{index}.curves", f"layers.{index}.affine"
            state[curves] = torch.cat([state[curves][:1], lift @ state[curves][1:]])
            state[affine] = torch.cat([lift @ state[affine][:old_size], state[affine][old_size:]])
            state[affine] *= (size / old_size) ** 0.5
        copy = Synthesis(self.architecture.model_copy(update={"style_size": size}))
        copy.load_state_dict(state)
        return copy.to(lift.device)

    def weights(self, styles: Tensor, dtype: torch.dtype = torch.float32) -> Weights:
        """Apply styles [B, layers, style_size] once, for any number of points."""
        styled = (layer(style) for layer, style in zip(self.layers, styles.unbind(1), strict=True))
        return [(matrix.to(dtype), bias.to(dtype)) for matrix, bias in styled]

    def template(self, weights: Weights, points: Tensor) -> tuple[Tensor, Tensor]:
        """Where points [B, N, 3] fall in the template, and the features that the rest reads."""
        warp = _run(weights[self.warp_layers], self.warp_planes(points / self.half_size))
        warped = (points + OUTPUT_SCALE * warp[..., :3].float()) / self.half_size
        return warped, torch.cat([self.shape_planes(warped).to(warp.dtype), warp], -1)

    def distance(self, weights: Weights, features: Tensor) -> Tensor:
        """[B, N], negative inside."""
        return OUTPUT_SCALE * _run(weights[self.shape_layers], features)[..., 0].float()

    def colour(self, weights: Weights, warped: Tensor, features: Tensor) -> Tensor:
        """sRGB [B, N, 3], not yet clamped."""
        inputs = torch.cat([features, self.detail_planes(warped).to(features.dtype)], -1)
        return 0.5 + 0.5 * _run(weights[self.colour_layers], inputs).float()


class PlainSynthesis:
    """The network for one subject, on any device: points [N, 3] in."""

    def __init__(self, net: Synthesis, weights: Weights) -> None:
        self._net, self._weights = net, weights

    def distance(self, points: Tensor) -> Tensor:
        net, weights = self._net, self._weights
        batches = points[None].split(_POINTS_AT_ONCE, 1)
        return torch.cat([net.distance(weights, net.template(weights, p)[1])[0] for p in batches])

    def colour(self, points: Tensor) -> Tensor:
        net, weights = self._net, self._weights
        batches = points[None].split(_POINTS_AT_ONCE, 1)
        return torch.cat([net.colour(weights, *net.template(weights, p))[0] for p in batches])


def _run(weights: Weights, values: Tensor) -> Tensor:
    values = values.to(weights[0][0].dtype)
    for matrix, bias in weights[:-1]:
        values = torch.bmm(values, matrix).add_(bias).relu_()
    matrix, bias = weights[-1]
    return torch.baddbmm(bias, values, matrix)
