"""The paper's method: trains the two branches and the decoder against a frozen generator.

docs/method.md says how it reads the paper where that is unclear.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from .. import team
from ..models import Slider
from ..runs import State
from .branches import InnerBranch, OuterBranch, ShiftDecoder
from .calibration import calibrate
from .methods import Method
from .observers import Observer, Sitting
from .space import StyleSpace

WEIGHTS = {"synergy": 1.0, "reconstruction": 0.8, "consistency": 0.6}
RATE = 5e-4

_BATCH = 32
_AMOUNTS = (0.5, 2.0)  # either way, in standard deviations
_AVERAGED = 512  # subjects, to turn a direction in z into one in W

Losses = dict[str, Tensor]


class Shifts(NamedTuple):
    """Some subjects [B], each with a direction to take and how far."""

    latents: Tensor
    styles: Tensor
    direction: Tensor
    amount: Tensor


class Navigator:
    weights = WEIGHTS

    def __init__(
        self,
        space: StyleSpace,
        observer: Observer,
        outer: OuterBranch,
        inner: nn.Module | None,
        synergy: bool = True,
    ) -> None:
        self.space, self.outer, self.inner = space, outer, inner
        self._observer, self._synergy, self._count = observer, synergy, len(outer.matrix)
        self.decoder = ShiftDecoder(observer.values, self._count)
        self._parts = nn.ModuleList([self.decoder, outer, *filter(None, [inner])])
        self._parts.to(space.generator.device)
        self._gradients = team.Gradients(self._parts)
        self.optimiser = torch.optim.Adam(self._parts.parameters(), RATE)
        self._steps = 0
        self._seated: tuple[Tensor, Tensor, Sitting] | None = None

    @classmethod
    def of(cls, method: Method, space: StyleSpace, observer: Observer, count: int) -> "Navigator":
        """From a random start: the paper, one of its ablations, or its outer branch alone."""
        generator, ablation, inner = space.generator, method.ablation, None
        outer = OuterBranch(torch.randn(count, generator.latent_size))
        if method.name != "outer-only":
            layers, size = generator.layer_count, generator.style_size
            first = 0 if ablation == "all-layers" else layers // 2
            inner = InnerBranch(count, layers, size, first, shared=ablation == "w-space")
        return cls(space, observer, outer, inner, synergy=ablation != "no-synergy")

    def step(self, done: float) -> str:
        """Each process takes as many subjects as its observer can, until a batch is full."""
        at_once = max(1, min(self._observer.batch, _BATCH // team.size()))
        rounds = -(-_BATCH // (at_once * team.size()))
        self._steps += 1
        losses = self.add_gradients(at_once, 1 / rounds, full := self._steps % rounds == 0)
        if full:
            self.optimiser.step()
            self.optimiser.zero_grad()
        return f"Navigating, reconstruction loss {losses['reconstruction'].item():.2f}"

    def add_gradients(self, count: int, weight: float, last: bool) -> Losses:
        if self._seated is None or (self._steps - 1) % self._observer.lasts == 0:
            latents, styles = self.space.draw(count)
            self._seated = latents, styles, self._observer.seat(self.space.spread(styles))
        latents, styles, sitting = self._seated
        amount = torch.empty(count).uniform_(*_AMOUNTS) * torch.randn(count).sign()
        chosen = torch.randint(self._count, (count,)), amount
        shifts = Shifts(latents, styles, *(part.to(styles.device) for part in chosen))
        losses: Losses = {}

        def total() -> Tensor:
            losses.update(self.losses(sitting, shifts))
            return (
                weight * torch.stack([self.weights[k] * loss for k, loss in losses.items()]).sum()
            )

        self._gradients.add(total, last)
        return losses

    def losses(self, sitting: Sitting, shifts: Shifts) -> Losses:
        space, (latents, styles, index, amount) = self.space, shifts
        subjects, before = torch.arange(len(index)), sitting.unedited
        moved = space.generator.map(self.outer(latents, index, amount))
        logits, guess = self.decoder(before, sitting.picture(subjects, space.spread(moved)))
        losses = {"reconstruction": _reconstruction(logits, guess, shifts)}
        if self.inner is None:
            return losses

        travel = self.travel(shifts, moved)
        edited = space.spread(styles) + travel[:, None, None] * (self.inner() @ space.axes)[index]
        after, losses["consistency"] = sitting.checked_picture(subjects, edited)
        inner_logits, inner_guess = self.decoder(before, after)
        if self._synergy:
            # The outer guess is the target. If it could follow too, both would name one direction.
            choice = cross_entropy(inner_logits, logits.softmax(1).detach())
            losses["synergy"] = choice + mse_loss(inner_guess, guess.detach())
        else:
            losses["reconstruction"] += _reconstruction(inner_logits, inner_guess, shifts)
        return losses | self.further_losses(after - before, travel)

    def travel(self, shifts: Shifts, moved: Tensor) -> Tensor:
        """How far the inner branch goes, where the outer one has gone to the styles `moved`."""
        return shifts.amount

    def further_losses(self, change: Tensor, travel: Tensor) -> Losses:
        return {}

    @torch.no_grad()
    def sliders(self) -> list[Slider]:
        space = self.space
        if self.inner is not None:
            return calibrate(space, self.inner())
        latents, steps = space.latents[:_AVERAGED], nn.functional.normalize(self.outer.matrix)
        moves = [space.generator.map(latents + s) - space.generator.map(latents - s) for s in steps]
        return calibrate(space, space.spread(torch.stack(moves).mean(1) @ space.whitening))

    def state(self) -> State:
        return {"parts": self._parts.state_dict(), "optimiser": self.optimiser.state_dict()}

    def restore(self, state: State) -> None:
        self._parts.load_state_dict(state["parts"])
        self.optimiser.load_state_dict(state["optimiser"])


def _reconstruction(logits: Tensor, guess: Tensor, shifts: Shifts) -> Tensor:
    misses = (logits.softmax(1) - one_hot(shifts.direction, logits.shape[1])).square().sum(1)
    return misses.mean() + mse_loss(guess, shifts.amount)
