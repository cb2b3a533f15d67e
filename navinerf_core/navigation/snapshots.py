"""The observer of a StyleNeRF generator: its own pictures, from cameras like those of training."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from ..generators.stylenerf.generator import StyleNerfGenerator
from ..generators.stylenerf.synthesis import Frames, Synthesis

_SIDE_PX = 64
_CHECKED_PIXELS = 256


class Snapshots:
    values, lasts = 3 * _SIDE_PX**2, 2

    def __init__(self, generator: StyleNerfGenerator) -> None:
        self._generator = generator
        # With gradients, a 256 px picture takes most of a GB.
        pixels = 256**2 * (4 if generator.device.type == "cuda" else 1)
        self.batch = max(1, pixels // max(generator.synthesis.settings.img_resolution, 128) ** 2)

    def seat(self, styles: Tensor, closely: bool = False) -> "_Sitting":
        generator, count = self._generator, len(styles)
        backgrounds = torch.randn(count, generator.background_size).to(styles.device)
        return _Sitting(generator.synthesis, styles, backgrounds, generator.random_backs(count))


@dataclass
class _Sitting:
    synthesis: Synthesis
    styles: Tensor
    backgrounds: Tensor
    backs: Tensor
    unedited: Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.unedited = self.picture(torch.arange(len(self.styles)), self.styles)

    def picture(self, subjects: Tensor, styles: Tensor) -> Tensor:
        return _shrunk(self._whole(subjects, styles))

    def checked_picture(self, subjects: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        whole, behind = self._whole(subjects, styles), self.backgrounds[subjects]
        frames = self._frames(subjects)
        return _shrunk(whole), self.synthesis.path_error(
            whole, styles, behind, frames, _CHECKED_PIXELS
        )

    def _whole(self, subjects: Tensor, styles: Tensor) -> Tensor:
        return self.synthesis.forward(styles, self.backgrounds[subjects], self._frames(subjects))[0]

    def _frames(self, subjects: Tensor) -> Frames:
        return Frames(self.backs[subjects], 1 / self.synthesis.settings.radius)


def _shrunk(pictures: Tensor) -> Tensor:
    return adaptive_avg_pool2d(pictures.permute(0, 3, 1, 2) / 2, _SIDE_PX).flatten(2).mT
