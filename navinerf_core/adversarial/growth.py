"""Progressive growth: training starts with the NeRF alone, and fades in one doubling at a time."""

import math
from dataclasses import dataclass
from itertools import islice

from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from ..generators.stylenerf.synthesis import Synthesis


@dataclass(frozen=True)
class Growth:
    doublings: float  # 1.25 is one, and a quarter of the next

    @property
    def blocks(self) -> int:
        return math.ceil(self.doublings)

    @property
    def fade(self) -> float:
        return 1 - (self.blocks - self.doublings)

    def drawn(self, synthesis: Synthesis, values: Tensor, styles: Tensor) -> Tensor:
        """Pictures [B, 3, side, side], from what the NeRF gave."""
        stages = islice(synthesis.stages(values, styles), self.blocks + 1)
        *smaller, last = (picture.permute(0, 3, 1, 2).float() for picture in stages)
        return self._faded(smaller[-1], last) if smaller else last

    def shrunk(self, photos: Tensor, rays: int) -> Tensor:
        """Photos [B, 3, H, W] as sharp as those pictures. The NeRF has `rays` across."""
        photos = avg_pool2d(photos, photos.shape[-1] // (rays << self.blocks))
        return self._faded(avg_pool2d(photos, 2), photos)

    def _faded(self, small: Tensor, large: Tensor) -> Tensor:
        if self.fade == 1:
            return large
        return interpolate(small, scale_factor=2, mode="bilinear").lerp(large, self.fade)
