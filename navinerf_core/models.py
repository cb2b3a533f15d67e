"""A model is a generator with its sliders. A subject is one thing that it can show."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .errors import InputError
from .generators.base import Generator
from .limits import DEFAULT_TRUNCATION, MAX_SEED, MAX_SLIDER, MAX_TRUNCATION

_LEAST_REACH = 0.08  # of a slider's span, so that it still answers on a subject at its end


@dataclass(frozen=True, eq=False)
class Slider:
    """An offset in style space, with a calibrated range.

    `style @ reader` says where a subject stands on the trait, and adding `direction` raises that
    by 1. Nearly all subjects stand between `low` and `high`.
    """

    name: str
    direction: Tensor  # [layers, style_size]
    reader: Tensor  # [style_size]
    low: float
    high: float

    def offset(self, styles: Tensor, value: float) -> Tensor:
        """-1 and 1 take this subject to the ends of the range, from wherever it stands."""
        position = float(styles.mean(0) @ self.reader)
        room = self.high - position if value > 0 else position - self.low
        return value * max(room, _LEAST_REACH * (self.high - self.low)) * self.direction

    def flipped(self) -> "Slider":
        return Slider(self.name, -self.direction, -self.reader, -self.high, -self.low)


@dataclass(frozen=True, eq=False)
class Model:
    generator: Generator
    sliders: tuple[Slider, ...] = ()
    licence: str = ""

    @cached_property
    def slider_set(self) -> str:
        """Changes if any slider's name or direction does, so that a scene can notice."""
        digest = hashlib.sha256()
        for slider in self.sliders:
            digest.update(slider.name.encode() + slider.direction.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def fingerprint(self) -> str:
        """Of the generator's weights."""
        digest = hashlib.sha256()
        for _, tensor in sorted(self.generator.state_dict().items()):
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def sample(self, seed: int, truncation: float = DEFAULT_TRUNCATION) -> Tensor:
        """Styles [layers, style_size]. Truncation 0 is the typical subject; 1 is full variety."""
        generator = self.generator
        style = generator.map(self._draws(seed, truncation)[: generator.latent_size])
        return generator.typical().lerp(style, truncation).expand(generator.layer_count, -1)

    def background(self, seed: int, truncation: float = DEFAULT_TRUNCATION) -> Tensor:
        """The latent of the same subject's background."""
        return truncation * self._draws(seed, truncation)[self.generator.latent_size :]

    def edit(self, styles: Tensor, values: Mapping[str, float]) -> Tensor:
        """`styles` with sliders applied, by name. The order makes no difference."""
        return styles + self.offset(styles, values)

    def offset(self, styles: Tensor, values: Mapping[str, float]) -> Tensor:
        total = torch.zeros_like(styles)
        for name, value in sorted(values.items()):
            slider = self.slider(name)
            if not abs(value) <= MAX_SLIDER:
                raise InputError(f"{name} must be from -{MAX_SLIDER} to {MAX_SLIDER}, not {value}.")
            total += slider.offset(styles, value)
        return total

    def slider(self, name: str) -> Slider:
        sliders = {slider.name: slider for slider in self.sliders}
        if name not in sliders:
            known = ", ".join(sliders) or "none yet; `navinerf discover` finds them"
            raise InputError(f"There is no slider {name!r}. This model has: {known}.")
        return sliders[name]

    def _draws(self, seed: int, truncation: float) -> Tensor:
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"A seed must be from 0 to {MAX_SEED}, not {seed}.")
        if not 0 <= truncation <= MAX_TRUNCATION:
            raise InputError(f"Truncation must be from 0 to {MAX_TRUNCATION}, not {truncation}.")
        generator = self.generator
        # RandomState's stream is frozen across NumPy releases, so a saved seed keeps its subject.
        draws = np.random.RandomState(seed).randn(generator.latent_size + generator.background_size)
        return torch.from_numpy(draws).float().to(generator.device)
