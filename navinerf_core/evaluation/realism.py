"""How far edited subjects stray from unedited ones as the shift grows (the paper's Figure 8)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from ..models import Model
from ..rendering import render
from .features import Features
from .scores import frechet_distance, kernel_distance

SHIFTS = (0.0, 0.5, 1.0, 2.0)  # slider values; 0 shows what chance alone gives

_AT_ONCE = 16
_TURNS_DEG = (0, 12, -12)

_Sets = list[NDArray[np.floating]]  # features [samples, _] by each network


class Realism:
    """Edited and reference samples have other seeds. Each edit is one slider, either way."""

    def __init__(
        self,
        model: Model,
        networks: Sequence[Features],
        samples: int,
        side_px: int,
    ) -> None:
        self._networks, self._size = networks, (side_px, side_px)
        self._seeds = range(samples, 2 * samples)
        self._reference = self._features(model, range(samples), 0)
        self._unedited = self._features(model, self._seeds, 0)

    def distances(self, model: Model) -> dict[str, float]:
        """By names such as "FD-DINOv2@0.5"."""
        found = {}
        for shift in SHIFTS:
            edited = self._features(model, self._seeds, shift) if shift else self._unedited
            for network, a, b in zip(self._networks, self._reference, edited, strict=True):
                found[f"{network.frechet}@{shift:g}"] = frechet_distance(a, b)
                found[f"{network.kernel}@{shift:g}"] = kernel_distance(a, b)
        return found

    def _features(self, model: Model, seeds: range, shift: float) -> _Sets:
        batches = []
        for first in range(0, len(seeds), _AT_ONCE):
            pictures = [self._picture(model, seed, shift) for seed in seeds[first:][:_AT_ONCE]]
            batch = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)
            batches.append([network.of(batch).numpy() for network in self._networks])
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]

    def _picture(self, model: Model, seed: int, shift: float) -> NDArray[np.float32]:
        styles = model.sample(seed, 1.0)
        if shift:
            lap, index = divmod(seed, len(model.sliders))
            styles = styles + model.sliders[index].offset(styles, shift * (-1) ** lap)
        field = model.generator.field(styles, model.background(seed, 1.0))
        camera = model.generator.camera(_TURNS_DEG[seed % len(_TURNS_DEG)], self._size)
        return render(field, camera, antialias=False).over(1.0)
