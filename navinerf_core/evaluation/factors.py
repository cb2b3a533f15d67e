"""What sliders do to a family's true factors, as a probe reads them from rendered pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..models import Model, Slider
from . import scores
from .probe import Probe

_REACH = 0.75  # values within this have about the spread of the training set


@dataclass(frozen=True)
class Match:
    slider: Slider
    factor: str
    purity: float  # the factor's share of the squared change in all standardised factors
    change: float  # the factor's mean change from -1 to 1, in standard deviations
    outside: float  # the share of the picture's squared change that is outside the factor's region


def match(model: Model, probe: Probe, seeds: Sequence[int]) -> list[Match]:
    """Pair sliders and factors one to one."""
    subjects = [model.sample(seed, 1.0) for seed in seeds]
    changes, footprints = [], []
    for slider in model.sliders:
        low, high = (
            torch.stack(
                [probe.look(model.generator.field(s + slider.offset(s, end))) for s in subjects]
            )
            for end in (-1, 1)
        )
        changes.append((probe(high) - probe(low)).numpy())
        footprints.append((high - low).square().sum((0, 2)))
    return [
        Match(
            model.sliders[s],
            probe.factors[f],
            float(purity),
            float(changes[s][:, f].mean()),
            float(footprints[s][~probe.regions[f]].sum() / (footprints[s].sum() + 1e-12)),
        )
        for s, f, purity in zip(*scores.purities(np.array(changes)), strict=True)
    ]


def code_scores(model: Model, probe: Probe, count: int) -> dict[str, float]:
    """DCI and MIG, where the code is the value of every slider, all set at random."""
    names, typical = [slider.name for slider in model.sliders], model.sample(0, 0)
    codes = np.random.default_rng(0).uniform(-_REACH, _REACH, (count, len(names)))
    factors = np.empty((count, len(probe.factors)))
    for index, code in enumerate(codes):
        styles = model.edit(typical, dict(zip(names, code.tolist(), strict=True)))
        factors[index] = probe(probe.look(model.generator.field(styles))[None])[0].numpy()
    keys = ("disentanglement", "completeness", "informativeness", "mig")
    return dict(zip(keys, (*scores.dci(codes, factors), scores.mig(codes, factors)), strict=True))
