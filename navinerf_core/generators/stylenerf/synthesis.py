"""Styles and rays in, a picture out. It is batched, and differentiable in every style."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, mse_loss, normalize

from .nerfs import Background, Foreground
from .settings import Settings
from .upsampler import Block
from .volume import Samples, render_background, sample_foreground


@dataclass(frozen=True)
class Frames:
    """Square, upright pictures that are centred on the origin and span the trained width there."""

    backs: Tensor  # [B, 3]: unit vectors from the origin to each camera
    nearness: float | Tensor  # 1 / the cameras' distance; 0 is orthographic

    def axes(self) -> tuple[Tensor, Tensor]:
        """Right and up, [B, 3] each."""
        x, y, _ = self.backs.unbind(1)
        right = normalize(torch.stack([-y, x + 1e-9, 0 * x], 1), eps=0)  # also from straight above
        return right, torch.linalg.cross(self.backs, right)

    def rays(self, settings: Settings, places: Tensor) -> tuple[Tensor, Tensor]:
        """Origins and directions [B, rows, columns, 3] through places [rows, columns, 2].

        Those run from -1 to 1, right and down. The origins lie at the trained distance, so that
        the trained range of depths holds the subject wherever the camera is.
        """
        right, up, back = (axis[:, None, None] for axis in (*self.axes(), self.backs))
        targets = settings.half_frame * (places[..., :1] * right - places[..., 1:] * up)
        directions = self.nearness * targets - back
        return targets - settings.radius * directions, directions


def grid(steps: Tensor) -> Tensor:
    """[N, N, 2]: each of steps [N] across, with each of them down."""
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def pixel_centres(side: int, device: torch.device) -> Tensor:
    return (2 * torch.arange(side, device=device) + 1) / side - 1


class Synthesis(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.fg_nerf, self.bg_nerf = Foreground(settings), Background(settings)
        widths = pairwise([settings.rgb_out_dim, *settings.blocks.values()])
        for side, (inputs, outputs) in zip(settings.blocks, widths, strict=True):
            self.add_module(
                f"b{side}", Block(inputs, outputs, settings, side == settings.img_resolution)
            )

    def ray_steps(self) -> Tensor:
        """Where the rays lie across the picture. With `ray_align_corner` they are off centre."""
        side, pixels = self.settings.resolution_vol, self.settings.img_resolution
        device = self.fg_nerf.fc_in.weight.device
        if self.settings.ray_align_corner:
            return torch.linspace(-1, 1, pixels, device=device)[:: pixels // side]
        return pixel_centres(side, device)

    def forward(
        self, styles: Tensor, backgrounds: Tensor | None, frames: Frames
    ) -> tuple[Tensor, Samples]:
        """Pictures [B, side, side, 3], nominally from -1 to 1, and the foreground behind them."""
        rays = frames.rays(self.settings, grid(self.ray_steps()))
        values, samples = self.render(styles, backgrounds, *rays)
        return self.upsample(values, styles), samples

    def render(
        self,
        styles: Tensor,
        backgrounds: Tensor | None,
        origins: Tensor,
        directions: Tensor,
        slide: Tensor | float = 0.0,
    ) -> tuple[Tensor, Samples]:
        """The NeRF path: colour and features [B, rows, columns, 3 + F].

        Without background latents, the subject's own values fill in behind its outline, so that
        a cut-out has no fringe of another colour.
        """
        samples = sample_foreground(
            self.fg_nerf, self.settings, styles, origins, directions, slide=slide
        )
        values, clear = samples.gather(self.fg_nerf, styles), samples.transmittance[..., None]
        if backgrounds is None:
            behind = _blurred(values) / (_blurred(1 - clear) + 1e-4)
        else:
            behind = render_background(
                self.bg_nerf, self.settings, backgrounds, origins, directions
            )
        return values + clear * behind, samples

    def upsample(self, values: Tensor, styles: Tensor) -> Tensor:
        *_, picture = self.stages(values, styles)
        return picture

    def stages(self, values: Tensor, styles: Tensor) -> Iterator[Tensor]:
        """The NeRF's own picture, and then that of each block."""
        picture, features = values[..., :3], values[..., 3:]
        yield picture
        for index, side in enumerate(self.settings.blocks):
            # The last style of a block is the first of the next.
            first = self.settings.field_styles + 2 * index
            block = self.get_submodule(f"b{side}")
            features, picture = block(features, picture, styles[:, first : first + 3])
            yield picture

    def path_error(
        self,
        pictures: Tensor,
        styles: Tensor,
        backgrounds: Tensor,
        frames: Frames,
        count: int,
        slide: Tensor | float = 0.0,
    ) -> Tensor:
        """The mean square by which `count` random pixels differ from the NeRF's own colours."""
        rows, columns = torch.randint(pictures.shape[1], (2, count)).to(pictures.device)
        steps = pixel_centres(pictures.shape[1], pictures.device)
        rays = frames.rays(self.settings, torch.stack([steps[columns], steps[rows]], 1)[None])
        plain, _ = self.render(styles, backgrounds, *rays, slide)
        return mse_loss(pictures[:, rows, columns], plain[:, 0, :, :3])


def _blurred(values: Tensor) -> Tensor:
    return avg_pool2d(values.permute(0, 3, 1, 2), 5, 1, 2).permute(0, 2, 3, 1)
