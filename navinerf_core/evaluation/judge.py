"""Gives one set of sliders all its scores."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch

from .. import model_file, slider_file
from ..models import Model
from .consistency import reprojection_psnr
from .factors import code_scores, match
from .features import dinov2
from .inception import inception
from .probe import Probe
from .realism import Realism

Scores = dict[str, float]

_SAMPLES_A_SUBJECT = 25  # purity takes this many times fewer subjects than the distances do


@dataclass(frozen=True)
class Rules:
    model: str
    device: torch.device
    probe: Path | None
    inception: Path | None
    samples: int
    side_px: int  # of the pictures that the feature networks see


class Judge:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.model = rules, model_file.load_generator(rules.model, rules.device)
        self.probe = Probe.load(rules.probe) if rules.probe else None
        more = [inception(rules.inception, rules.device)] if rules.inception else []
        self.networks = [dinov2(rules.device), *more]

    def entrant(self, sliders: Path | None) -> Model:
        """With those sliders, or else with its own."""
        return slider_file.load(sliders, self.model) if sliders else self.model

    def key(self, sliders: Path | None) -> list[object]:
        """All that the scores depend on."""
        rules, model = self.rules, self.entrant(sliders)
        probe = rules.probe and hashlib.sha256(rules.probe.read_bytes()).hexdigest()[:16]
        sizes = [rules.samples, rules.side_px, len(self.networks)]
        return [self.model.fingerprint, model.slider_set, probe, *sizes]

    def score(self, sliders: Path | None) -> Scores:
        entrant, samples = self.entrant(sliders), self.rules.samples
        scores = {"consistency": reprojection_psnr(entrant)}
        if self.probe:
            matches = match(entrant, self.probe, range(-(-samples // _SAMPLES_A_SUBJECT)))
            # A factor that no slider is left for counts as 0.
            scores["purity"] = sum(found.purity for found in matches) / len(self.probe.factors)
            scores["outside"] = float(np.mean([found.outside for found in matches]))
            scores |= {f"purity of {found.factor}": found.purity for found in matches}
            scores |= code_scores(entrant, self.probe, 2 * samples)
        return scores | self._realism.distances(entrant)

    @cached_property
    def _realism(self) -> Realism:
        return Realism(self.model, self.networks, self.rules.samples, self.rules.side_px)


judge_for = cache(Judge)
