"""Runs and scores each method with each seed. Results are kept, so a stopped contest goes on."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from .. import slider_file
from ..files import atomic
from ..models import Model
from ..progress import Progress, portion, silent
from .consistency import reprojection_psnr
from .factors import code_scores, match
from .features import Features
from .probe import Probe
from .realism import Realism
from .trials import Trial

Scores = dict[str, float]

_SAMPLES_A_SUBJECT = 25  # purity takes this many times fewer subjects than the distances do


@dataclass
class Contest:
    model: Model
    probe: Probe | None
    networks: Sequence[Features]
    samples: int
    side_px: int  # of the pictures that `networks` see
    folder: Path

    def enter(self, trial: Trial, progress: Progress) -> Scores:
        stem = self.folder / "runs" / f"{str(trial.method).replace(':', '_')}_{trial.seed}"
        path, found = stem.with_suffix(slider_file.SUFFIX), stem.with_suffix(".cost.json")
        key = [self.model.fingerprint, trial.count, trial.minutes, str(trial.device)]
        costs = _kept(found, key) if path.exists() else None
        costs = costs or _keep(found, key, trial.run(path, portion(progress, 0, 0.6)))
        entrant = slider_file.load(path, self.model)
        return costs | self.score(entrant, stem, portion(progress, 0.6, 1))

    def score(self, entrant: Model, stem: Path, progress: Progress) -> Scores:
        path = stem.with_suffix(".scores.json")
        names = [network.frechet for network in self.networks]
        key = [entrant.fingerprint, entrant.slider_set, self._probe_key, self.samples, self.side_px]
        return _kept(path, [*key, names]) or _keep(
            path, [*key, names], self._measure(entrant, progress)
        )

    def _measure(self, entrant: Model, progress: Progress) -> Scores:
        scores = {"consistency": reprojection_psnr(entrant, portion(progress, 0, 0.05))}
        if self.probe:
            seeds = range(-(-self.samples // _SAMPLES_A_SUBJECT))
            matches = match(entrant, self.probe, seeds, portion(progress, 0.05, 0.3))
            # A factor that no slider is left for counts as 0.
            scores["purity"] = sum(found.purity for found in matches) / len(self.probe.factors)
            scores["outside"] = float(np.mean([found.outside for found in matches]))
            scores |= {f"purity of {found.factor}": found.purity for found in matches}
            coded = portion(progress, 0.3, 0.6)
            scores |= code_scores(entrant, self.probe, 2 * self.samples, coded)
        return scores | self._realism.distances(entrant, portion(progress, 0.6, 1))

    @cached_property
    def _realism(self) -> Realism:
        return Realism(self.model, self.networks, self.samples, self.side_px, silent)

    @cached_property
    def _probe_key(self) -> str:
        weights = self.probe.parameters() if self.probe else ()
        return hashlib.sha256(b"".join(w.numpy().tobytes() for w in weights)).hexdigest()[:16]


def _kept(path: Path, key: Sequence[object]) -> Scores | None:
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("key") == key else None


def _keep(path: Path, key: Sequence[object], scores: Scores) -> Scores:
    with atomic(path) as draft:
        draft.write_text(json.dumps({"key": key, "scores": scores}, indent=1), encoding="utf-8")
    return scores
