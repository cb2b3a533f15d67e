"""The default method: a survey, an unmixing, and then NaviNeRF's navigation from that start."""

import torch
from torch import Tensor

from .. import team
from ..independence import entropy
from ..models import Slider
from ..runs import State
from .branches import OuterBranch, RefiningBranch
from .calibration import calibrate
from .navigator import RATE, WEIGHTS, Losses, Navigator, Shifts
from .observers import Observer
from .space import StyleSpace
from .survey import survey
from .unmixing import LOCALITY, extent, spill, unmix

_SUBJECTS = 96
_SURVEY_SHARE = 0.7  # of the run, at most
_WARM_UP = 0.2  # share of the navigation in which only the decoder learns


class GuidedSearch:
    def __init__(
        self, space: StyleSpace, observer: Observer, axes: int, ablation: str | None
    ) -> None:
        """It looks among the first `axes` principal axes."""
        self._space, self._observer, self._axes, self._ablation = space, observer, axes, ablation
        self._survey = survey(space, observer, axes)
        self._effects: list[Tensor] = []
        self._navigator: _GuidedNavigator | None = None
        self._held = 0
        self._surveyed = 0.0  # the share of the run that the survey took

    def step(self, done: float) -> str | None:
        """None if no more is to be done."""
        if self._navigator is None and len(self._effects) < _SUBJECTS and done < _SURVEY_SHARE:
            found = team.gathered(next(self._survey))
            self._effects += [effects for effects in found if effects is not None]
            self._surveyed = done
            return f"Surveying subject {len(self._effects) + 1}"
        if self._ablation == "no-navigation":
            return None
        return self._started().step(max(0, done - self._surveyed) / (1 - self._surveyed))

    @torch.no_grad()
    def sliders(self) -> list[Slider]:
        """Those that change the picture most come first."""
        space, branch = self._space, self._started().branch
        found, directions = calibrate(space, branch(), branch.readers()), branch().mean(1)
        if self._effects:
            changes = self._joined().float() @ directions[:, : self._axes].T.cpu()
        else:
            changes = (directions @ space.axes).T[:, None].cpu()
        sizes = changes.abs().mean((0, 1))
        return [found[index] for index in sizes.argsort(descending=True, stable=True)]

    def state(self) -> State:
        state: State = {"effects": self._effects, "surveyed": self._surveyed, "held": self._held}
        if self._navigator:
            state |= {"axes": self._navigator.branch.axes, "navigator": self._navigator.state()}
        return state

    def restore(self, state: State) -> None:
        self._effects, self._surveyed = state["effects"], state["surveyed"]
        self._held = state["held"]
        if "navigator" in state:
            self._started(state["axes"]).restore(state["navigator"])

    def _started(self, start: Tensor | None = None) -> "_GuidedNavigator":
        if self._navigator is None:
            space = self._space
            effects = self._joined()[: 0 if self._ablation == "no-locality" else None]
            if start is None:
                start, self._held = team.agreed(
                    unmix(space.whitened[:, : self._axes].cpu(), effects)
                )
                start = torch.nn.functional.pad(start, (0, len(space.axes) - self._axes))
            self._navigator = _GuidedNavigator(space, self._observer, start, self._held, effects)
        return self._navigator

    def _joined(self) -> Tensor:
        return torch.cat(self._effects) if self._effects else torch.empty(0, 3, self._axes)


class _GuidedNavigator(Navigator):
    # Alone, the paper's three losses accept almost any orthogonal set of directions.
    weights = WEIGHTS | {
        "independence": 10,
        "locality": 10 * LOCALITY,
        "spill": 1,
        "holding": 50,
        "refinement": 10,
    }

    def __init__(
        self, space: StyleSpace, observer: Observer, start: Tensor, held: int, effects: Tensor
    ) -> None:
        layers, device = space.generator.layer_count, space.generator.device
        start, self._effects = start.to(device), effects.to(device)
        self._held = held
        self._readings = space.whitened @ start.T
        self.branch = RefiningBranch(start, layers, layers // 2)
        # Each outer direction starts as the move in z that best explains its reading.
        outer = OuterBranch(self._readings.T @ space.latents)
        super().__init__(space, observer, outer, self.branch)

    def step(self, done: float) -> str:
        self.outer.requires_grad_(done >= _WARM_UP)
        self.branch.requires_grad_(done >= _WARM_UP)
        for group in self.optimiser.param_groups:
            group["lr"] = RATE * min(1.0, 2 * (1 - done))
        return super().step(done)

    def travel(self, shifts: Shifts, moved: Tensor) -> Tensor:
        """As far as the outer shift did, which keeps it among styles that the generator knows."""
        whitened = (moved - shifts.styles) @ self.space.whitening
        return (whitened * self.branch.readers()[shifts.direction]).sum(1).detach()

    def further_losses(self, change: Tensor, travel: Tensor) -> Losses:
        """Each is per slider. Independence is mutual information, up to a constant."""
        mix, volume = self.branch.unit_mix(), self.branch.unit_mix().slogdet().logabsdet
        readings = self._readings[torch.randint(len(self._readings), (4096,))] @ mix.inverse()
        deviation = readings.std(0)
        entropies = entropy(readings / deviation) + deviation.log()
        losses = {
            "independence": (entropies.sum() + volume) / len(mix),
            "refinement": self.branch.refinement.square().sum() / len(mix),
        }
        if self._held:
            losses["holding"] = (1 - mix.diagonal()[: self._held].square()).sum() / len(mix)
        if len(self._effects):
            directions = (mix @ self.branch.axes)[:, : self._effects.shape[2]].T
            losses["locality"] = (extent(self._effects, directions).sum() - volume) / len(mix)
            shown = travel.abs().clamp(max=0.5)
            losses["spill"] = (spill(change) * shown).sum() / (shown.sum() + 1e-9)
        return losses
