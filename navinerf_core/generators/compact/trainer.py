"""Learns the synthesis network together with one code for each object. There are no labels.

A run has two stages. A short scouting stage has roomy codes that move fast. They are then
straightened, and the main stage goes on with one dimension for each way the family varies.
"""

import copy
from typing import Any, Protocol

import torch
from torch import Tensor

from .network import Architecture, Synthesis
from .straighten import straighten

_BATCH = 40
_SCOUT_STEPS = 4500
_SCOUT_SHARE = 0.4  # of a run too short for those steps
_SCOUT_CODE_RATE = 0.03
_CODE_RATE = 0.006
_CODE_NOISE = 0.01
_CODE_SPREAD = 0.25
_SETTLING = 0.03  # share of the main stage in which the network adapts and the codes keep still


class Loss(Protocol):
    count: int  # of objects

    def __call__(self, net: Synthesis, objects: Tensor, codes: Tensor) -> Tensor:
        """The loss of each of `objects` [B], given its code [B, style_size]."""


class Codes:
    """One code per object, stepped along gradients whitened over all objects.

    Whitening lets a trait that covers few pixels, such as gaze, be learned as fast as a large one.
    """

    def __init__(self, count: int, size: int, device: torch.device) -> None:
        self.values = 0.01 * torch.randn(count, size, device=device)
        self.moment = torch.zeros(size, size, device=device)

    def step(self, objects: Tensor, gradient: Tensor, rate: float) -> None:
        moment = gradient.T @ gradient / len(gradient)
        self.moment.lerp_(moment, 0.02 if self.moment.any() else 1.0)
        variances, axes = torch.linalg.eigh(self.moment.cpu())
        floor = 1e-3 * variances.mean() + 1e-20
        whiten = (axes * (variances.clamp(min=0) + floor).rsqrt()) @ axes.T
        move = (gradient @ whiten.to(gradient.device)).clamp(-4, 4)
        self.values[objects] -= rate * move


class Trainer:
    def __init__(self, architecture: Architecture, loss: Loss, device: torch.device) -> None:
        self._loss, self._device = loss, device
        self.steps = 0
        self._main_from: float | None = None
        self._queue: list[Tensor] = []
        synthesis = Synthesis(architecture)
        synthesis.warp_planes.seed_with_waves()
        synthesis.shape_planes.seed_with_waves()
        self._begin_stage(synthesis.to(device))

    def step(self, done: float) -> None:
        """One update, `done` of the way through the whole run."""
        scouted = max(self.steps / _SCOUT_STEPS, done / _SCOUT_SHARE)
        if self._main_from is None and scouted >= 1:
            self._straighten()
            self._main_from = done
        if self._main_from is None:
            self.scout(scouted)
        else:
            part = (done - self._main_from) / (1 - self._main_from)
            self._update(part, _CODE_RATE if part > _SETTLING else 0)

    def scout(self, part: float) -> None:
        """One update of the first stage, `part` of the way through that."""
        self._update(part, _SCOUT_CODE_RATE)

    def copy_of_synthesis(self) -> Synthesis:
        return copy.deepcopy(self.synthesis).requires_grad_(False)

    def state_dict(self) -> dict[str, Any]:
        return {
            "architecture": self.synthesis.architecture.model_dump(),
            "synthesis": self.synthesis.state_dict(),
            "codes": self.codes.values,
            "moment": self.codes.moment,
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "steps": self.steps,
            "main_from": self._main_from,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """For a trainer made with the state's `architecture`."""
        self.synthesis.load_state_dict(state["synthesis"])
        self.codes.values.copy_(state["codes"])
        self.codes.moment.copy_(state["moment"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.steps, self._main_from = state["steps"], state["main_from"]

    def _begin_stage(self, net: Synthesis) -> None:
        self.synthesis = net
        self.codes = Codes(self._loss.count, net.architecture.style_size, self._device)
        weights = [p for name, p in net.layers.named_parameters() if name.endswith("weight")]
        hidden = [weight for weight in weights if weight.shape[1] > 8]
        others = [p for p in net.layers.parameters() if all(p is not h for h in hidden)]
        # `start` is the share of the stage over which a rate ramps up. Detail comes last, so that
        # the warp first lines the objects up.
        groups = [
            {"params": others, "peak": 3e-3, "start": 0.002},
            {"params": [net.warp_planes.table], "peak": 5e-3, "start": 0.002},
            {"params": [net.shape_planes.table], "peak": 1e-2, "start": 0.02},
            {"params": [net.detail_planes.table], "peak": 2e-2, "start": 0.2},
        ]
        self._optimisers = (
            torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-12, weight_decay=0.003, fused=True),
            torch.optim.Muon([{"params": hidden, "peak": 6e-3, "start": 0.002}], weight_decay=0.01),
        )

    def _straighten(self) -> None:
        old = self.codes.values.cpu()
        new = _CODE_SPREAD * straighten(old)
        self._begin_stage(self.synthesis.restyled((new.pinverse() @ old).to(self._device)))
        self.codes.values.copy_(new)

    def _update(self, part: float, code_rate: float) -> None:
        """`part` is the share of the stage that is done."""
        remaining = min(1.0, (1 - part) / 0.9) + 0.005
        # A long stage gains more from precision than from speed.
        pace = remaining * (1.0 if self._main_from is None else 0.5)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * pace * min(1.0, 0.02 + part / group["start"])
        if not self._queue:
            order = torch.randperm(len(self.codes.values), device=self._device)
            self._queue = list(order.tensor_split(max(1, len(order) // _BATCH)))
        objects = self._queue.pop()
        codes = self.codes.values[objects].requires_grad_()
        noisy = codes + _CODE_NOISE * remaining * torch.randn_like(codes)
        self._loss(self.synthesis, objects, noisy).mean().backward()
        for optimiser in self._optimisers:
            optimiser.step()
            optimiser.zero_grad()
        assert codes.grad is not None
        self.codes.step(objects, codes.grad, code_rate * remaining)
        self.steps += 1
