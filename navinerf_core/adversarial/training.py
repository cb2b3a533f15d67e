"""A whole adversarial run: reading the photos, saying how long it takes, and resumable training."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from .. import team
from ..devices import device_name
from ..errors import InputError
from ..evaluation.features import Features
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..journal import Journal
from ..models import Model
from ..progress import Progress, duration
from ..runs import Run, State, checkpoint_for, files_of
from . import samples
from .album import Album
from .growth import Growth
from .recipes import PRESETS, Recipe
from .trainer import Trainer, untrained

_SMALL_PX = 64  # a generator up to this size is tuned like the small preset
_FRECHET_POINTS = 4  # after the first


@dataclass(frozen=True)
class Plan:
    preset: str | None = None
    side_px: int | None = None
    pictures: int | None = None
    minutes: float | None = None  # if given alone, it runs this long; if not, no longer
    base: Model | None = None  # to fine-tune

    def recipe(self) -> Recipe:
        if self.preset not in (None, *PRESETS):
            raise InputError(f"There is no preset {self.preset!r}. Take {', '.join(PRESETS)}.")
        if self.base is None:
            recipe = PRESETS[self.preset or "small"]
            recipe = recipe.at_side(self.side_px) if self.side_px else recipe
        else:
            if not isinstance(self.base.generator, StyleNerfGenerator):
                raise InputError("Photos can fine-tune only a StyleNeRF model, and this is none.")
            settings = self.base.generator.synthesis.settings
            if self.side_px not in (None, settings.img_resolution):
                raise InputError(f"Fine-tuning keeps the model's {settings.img_resolution} pixels.")
            usual = "small" if settings.img_resolution <= _SMALL_PX else "faces"
            recipe = PRESETS[self.preset or usual].tuning(settings)
        return replace(recipe, pictures=self.pictures or recipe.pictures)


class Training:
    """Making one reads the photos, and the checkpoint beside `out` if there is one."""

    def __init__(
        self, data: Path, plan: Plan, out: Path, device: torch.device, progress: Progress
    ) -> None:
        recipe, base = plan.recipe(), plan.base
        own, side = team.share(recipe.parts), recipe.settings.img_resolution
        self._album = Album(data, side, recipe.parts, own, out.parent, progress)
        same = (self._album.fingerprint, replace(recipe, pictures=0), base and base.fingerprint)
        self._run = Run(checkpoint_for(out), repr(same))
        saved = self._run.resume()
        torch.manual_seed(0)
        start = base.generator if base else untrained(recipe.settings).to(device)
        assert isinstance(start, StyleNerfGenerator)
        self._trainer = Trainer(recipe, start, self._album)
        if saved:
            self._trainer.load_state_dict(saved)
        self._journal = Journal(files_of(out), saved)
        self._recipe, self._minutes = recipe, plan.minutes or math.inf
        self._pictures = math.inf if plan.minutes and not plan.pictures else recipe.pictures
        self._done = 0.0

    def forecast(self) -> str:
        """From the time that a part of a batch takes here, fully grown."""
        trainer, recipe = self._trainer, self._recipe
        seconds = []
        for _ in range(3):  # the first also sets kernels up
            began = time.monotonic()
            trainer.rehearse()
            seconds.append(time.monotonic() - began)
            if team.agreed(sum(seconds) > 20):
                break
        a_second = team.agreed(recipe.part * team.size() / min(seconds))
        left_s = min(
            60 * self._minutes - self._run.seconds, (self._pictures - trainer.shown) / a_second
        )
        shown, side = trainer.shown + max(left_s, 0) * a_second, recipe.settings.img_resolution
        where = f"{team.size()} x " * (team.size() > 1) + device_name(trainer.generator.device)
        text = (
            f"{self._album.count:,} photos at {side} px. Expect about {duration(left_s)} on "
            f"{where}, for {round(shown, -2):,.0f} pictures shown."
        )
        if shown < 0.3 * recipe.pictures:
            needed = duration(recipe.pictures / a_second)
            text += f" That is few: this preset is meant for {recipe.pictures:,}, or {needed}."
        return text

    def run(self, progress: Progress, features: Features | None = None) -> StyleNerfGenerator:
        """With `features`, the Fréchet distance is one of the curves."""
        trainer, run, journal = self._trainer, self._run, self._journal
        progress(0, "Starting")
        frechet = samples.Frechet(features, self._album) if features and team.leads() else None

        def measure(growth: Growth) -> None:
            if (
                frechet
                and len(journal.curves.get(frechet.name, ())) <= self._done * _FRECHET_POINTS
            ):
                distance = frechet.of(trainer.average(), growth)
                journal.note(self._done, run.seconds, {frechet.name: distance})

        def state() -> State:
            return trainer.state_dict() | {"curves": journal.curves}

        whole = Growth(len(self._recipe.settings.blocks))
        measure(whole)
        with run.timed(self._minutes, state, self._write) as fractions:
            for spent in fractions:
                self._done = max(spent, trainer.shown / self._pictures)
                if self._done >= 1:
                    break
                measure(trainer.growth)
                trainer.step(self._done)
                journal.note(self._done, run.seconds, trainer.scores)
                left = duration(run.seconds * (1 / max(self._done, 1e-9) - 1))
                stage = f"{trainer.shown:,} pictures" + f", {left} left" * (run.seconds > 10)
                progress(self._done, stage)
            self._done = 1.0
            trainer.grow(1)
            measure(whole)
        return trainer.average()

    def distances(self, name: str) -> list[float]:
        return [value for _, value in self._journal.points(name)]

    def _write(self) -> None:
        trainer = self._trainer
        self._journal.write(self._done, samples.sheet(trainer.average(), trainer.growth))
