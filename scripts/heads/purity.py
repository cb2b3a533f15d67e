"""Measures what each slider changes, by the probe's reading of rendered pictures."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track
from scipy.optimize import linear_sum_assignment

from navinerf_core.cameras import Camera
from navinerf_core.models import Model, Slider
from navinerf_core.rendering import render

from .factors import RANGES
from .probe import Probe, look


@dataclass(frozen=True)
class Match:
    slider: Slider
    factor: str
    purity: float  # the factor's share of the squared change in all standardised factors
    change: float  # the factor's mean change from -1 to 1, in standard deviations


def match(model: Model, probe: Probe, seeds: range) -> list[Match]:
    """Pair sliders and factors one to one. Squares are taken for each subject, so none cancel."""

    def read(styles: torch.Tensor) -> NDArray[np.float32]:
        field = model.generator.field(styles)

        def take(camera: Camera) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
            picture = render(field, camera, antialias=False)
            return picture.rgba, picture.depth

        return np.asarray(probe(look(take)[None])[0])

    def change(slider: Slider, seed: int) -> NDArray[np.float32]:
        low, high = (model.edit(model.sample(seed, 1.0), {slider.name: end}) for end in (-1, 1))
        return read(high) - read(low)

    sliders = track(model.sliders, "Measuring the sliders")
    changes = np.array([[change(slider, seed) for seed in seeds] for slider in sliders])
    shares = np.square(changes).sum(1)
    shares /= shares.sum(1, keepdims=True)
    return [
        Match(
            model.sliders[s], list(RANGES)[f], float(shares[s, f]), float(changes[s, :, f].mean())
        )
        for s, f in zip(*linear_sum_assignment(shares, maximize=True), strict=True)
    ]
