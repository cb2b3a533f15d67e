"""The two fields of NeRF++: a styled foreground, and a background on an inverted sphere.

Points come as [B, rows, columns, samples, _], since a feature may depend on the rest of its row.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from .layers import Modulated, Scaled
from .settings import Settings

_BANDS = 10


def encode(points: Tensor) -> Tensor:
    """For each band in turn, the sine of every coordinate and then the cosine."""
    bands = math.pi * 2.0 ** torch.arange(_BANDS, device=points.device)
    angles = points[..., None, :] * bands[:, None]
    return torch.cat([angles.sin(), angles.cos()], -1).flatten(-2)


class Foreground(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        own, style_size = settings.foreground_kwargs, settings.w_dim
        width = own.hidden_size
        self.fc_in = Modulated(6 * _BANDS, width, style_size)
        self.blocks = nn.ModuleList(
            Modulated(width, width, style_size) for _ in range(own.n_blocks - 1)
        )
        self.sigma_out = Modulated(width, 1, style_size, head=True)
        self.feat_out = Modulated(width, settings.rgb_out_dim, style_size, head=True)
        self.to_rgb = Scaled(settings.rgb_out_dim, 3)
        self._normalised = own.normalized_feat

    def forward(self, points: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        """Raw density, and the last layer's values, for styles [B, layers, style_size]."""
        hidden = encode(points)
        for index, layer in enumerate([self.fc_in, *self.blocks]):
            hidden = layer(hidden, styles[:, index])
        return self.sigma_out(hidden, styles[:, len(self.blocks) + 1])[..., 0], hidden

    def gather(self, weights: Tensor, hidden: Tensor, styles: Tensor) -> Tensor:
        style = styles[:, len(self.blocks) + 2]
        return _gather(
            weights, hidden, lambda h: self.feat_out(h, style), self.to_rgb, self._normalised
        )


class Background(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        own = settings.background_kwargs
        width = own.hidden_size
        self.fc_in = nn.Linear(8 * _BANDS + settings.z_dim_bg, width)
        self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(own.n_blocks - 1))
        self.sigma_out = nn.Linear(width, 1)
        self.feat_out = nn.Linear(width, settings.rgb_out_dim)
        self.to_rgb = Scaled(settings.rgb_out_dim, 3)
        self._normalised = own.normalized_feat

    def forward(self, points: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Raw density, and the last layer's values, for latents [B, z_dim_bg]."""
        latents = latents[:, None, None, None].expand(*points.shape[:-1], -1)
        hidden = torch.cat([encode(points), latents], -1)
        for layer in [self.fc_in, *self.blocks]:
            hidden = layer(hidden).relu()
        return self.sigma_out(hidden)[..., 0], hidden

    def gather(self, weights: Tensor, hidden: Tensor) -> Tensor:
        return _gather(weights, hidden, self.feat_out, self.to_rgb, self._normalised)


def _gather(
    weights: Tensor,
    hidden: Tensor,
    to_features: Callable[[Tensor], Tensor],
    to_rgb: Scaled,
    normalised: bool,
) -> Tensor:
    """[B, rows, columns, 3 + features]: the weighted sums of colour and features along each ray.

    Both heads are affine, so they run once on a ray's mean, unless features must be normalised.
    """
    weights = weights[..., None]
    total = weights.sum(-2)
    features = to_features((weights * hidden).sum(-2) / (total + 1e-12))
    colour = total * to_rgb(features)
    if not normalised:
        return torch.cat([colour, total * features], -1)
    features = to_features(hidden)
    features = features / (1e-7 + features.norm(dim=2, keepdim=True))  # across columns
    return torch.cat([colour, (weights * features).sum(-2)], -1)
