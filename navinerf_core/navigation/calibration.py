"""From directions to sliders: what each reads, its range, and their order."""

from dataclasses import replace

import torch
from torch import Tensor

from ..models import Slider
from .space import StyleSpace

_TAIL = 0.01  # share of subjects that lie beyond each end of a slider's range


@torch.no_grad()
def calibrate(space: StyleSpace, whitened: Tensor, readers: Tensor | None = None) -> list[Slider]:
    """For whitened directions [K, layers, style_size], and whitened `readers` [K, style_size].

    Without readers, a subject stands where its style projects on the layers' mean direction.
    """
    if readers is None:
        moved = whitened.square().sum(2)
        lengths = (moved.sum(1) / (moved > 0).sum(1)).sqrt()
        whitened = whitened / lengths[:, None, None]
        readers = torch.nn.functional.normalize(whitened.sum(1))
    sliders = []
    for direction, reader in zip(whitened @ space.axes, readers @ space.whitening.T, strict=True):
        readings = space.styles @ reader
        low, middle, high = (float(readings.quantile(q)) for q in (_TAIL, 0.5, 1 - _TAIL))
        slider = Slider("", direction, reader, low, high)
        # The rarer, more marked end is the positive one.
        sliders.append(slider.flipped() if high - middle < middle - low else slider)
    return sliders


def numbered(sliders: list[Slider]) -> tuple[Slider, ...]:
    return tuple(replace(s, name=f"direction_{rank:02d}") for rank, s in enumerate(sliders, 1))
