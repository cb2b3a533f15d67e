"""Pictures from a generator that may be partly grown, to look at and to measure."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from ..evaluation.features import Features
from ..evaluation.scores import frechet_distance
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..generators.stylenerf.synthesis import Frames, grid
from .album import Album
from .growth import Growth

_CELL_PX = 128
_MEASURED, _MEASURED_PX = 600, 112  # pictures of each kind, and their side for the features
_AT_ONCE = 8


def sheet(generator: StyleNerfGenerator, growth: Growth) -> Image.Image:
    """A column for each subject: from the left, the front and the right, and then others."""
    small = generator.synthesis.settings.img_resolution < _CELL_PX
    columns, viewing, rows = 8 if small else 4, generator.viewing, []
    swing = min(viewing.sweep, 60)
    for seed, turn in ((0, -swing), (0, 0), (0, swing), (1, 0), (2, 0))[: 5 if small else 3]:
        camera = generator.camera(turn, (1, 1))
        back = torch.tensor(camera.world_from_camera[:3, 2], dtype=torch.float32)
        pictures = _drawn(generator, growth, seed, back.expand(columns, 3).to(generator.device))
        side = max(_CELL_PX, generator.synthesis.settings.img_resolution)
        rows.append(torch.cat(list(interpolate(pictures, side, mode="bicubic")), 2))
    pixels = torch.cat(rows, 1).permute(1, 2, 0).clamp(0, 1) * 255 + 0.5
    return Image.fromarray(pixels.byte().cpu().numpy())


class Frechet:
    """The distance between made pictures, untruncated, and the photos."""

    def __init__(self, features: Features, album: Album) -> None:
        self._features, self.name = features, features.frechet
        photos = album.pixels[:: math.ceil(len(album.pixels) / _MEASURED)]
        batches = torch.from_numpy(np.array(photos)).permute(0, 3, 1, 2).split(_AT_ONCE)
        self._photos = np.concatenate([self._of(batch / 255) for batch in batches])

    def of(self, generator: StyleNerfGenerator, growth: Growth) -> float:
        made = []
        for seed in range(math.ceil(len(self._photos) / _AT_ONCE)):
            torch.default_generator.manual_seed(seed)
            backs = generator.random_backs(_AT_ONCE)
            made.append(self._of(_drawn(generator, growth, _MEASURED + seed, backs).cpu()))
        return frechet_distance(np.concatenate(made), self._photos)

    def _of(self, pictures: Tensor) -> np.ndarray:
        sized = interpolate(pictures.clamp(0, 1), _MEASURED_PX, mode="bicubic", antialias=True)
        return self._features.of(sized).numpy()


@torch.no_grad()
def _drawn(generator: StyleNerfGenerator, growth: Growth, seed: int, backs: Tensor) -> Tensor:
    """sRGB [B, 3, side, side], nominally from 0 to 1."""
    synthesis, sizes = generator.synthesis, [generator.latent_size, generator.background_size]
    draws = torch.randn(len(backs), sum(sizes), generator=torch.Generator().manual_seed(seed))
    latents, backgrounds = draws.to(generator.device).split(sizes, 1)
    styles = generator.map(latents)[:, None].expand(-1, generator.layer_count, -1)
    frames = Frames(backs, 1 / synthesis.settings.radius)
    rays = frames.rays(synthesis.settings, grid(synthesis.ray_steps()))
    values, _ = synthesis.render(styles, backgrounds, *rays)
    return (growth.drawn(synthesis, values, styles) + 1) / 2
