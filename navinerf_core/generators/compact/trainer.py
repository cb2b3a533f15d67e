"""Learns the synthesis network together with one code for each object. There are no labels."""

from typing import Any

import torch
from torch import Tensor

from .network import Synthesis
from .objective import Objective
from .samples import Pools

_BATCH = 40
_CODE_RATE = 0.06
_CODE_NOISE = 0.03
_CODE_DECAY = 0.01


class Codes:
    """One code per object, stepped along gradients whitened over all objects.

    Whitening lets a trait that covers few pixels, such as gaze, be learned as fast as a large one.
    """

    def __init__(self, count: int, size: int, device: torch.device) -> None:
        self.values = 0.01 * torch.randn(count, size, device=device)
        self.moment = torch.zeros(size, size, device=device)

    def step(self, objects: Tensor, gradient: Tensor, rate: float, decay: float = 0.0) -> None:
        moment = gradient.T @ gradient / len(gradient)
        self.moment.lerp_(moment, 0.02 if self.moment.any() else 1.0)
        variances, axes = torch.linalg.eigh(self.moment.cpu())
        floor = 1e-3 * variances.mean() + 1e-20
        whiten = (axes * (variances.clamp(min=0) + floor).rsqrt()) @ axes.T
        move = (gradient @ whiten.to(gradient.device)).clamp(-4, 4)
        self.values[objects] -= rate * (move + decay * self.values[objects])


class Trainer:
    def __init__(self, synthesis: Synthesis, pools: Pools) -> None:
        self.synthesis = net = synthesis
        net.warp_planes.seed_with_waves()
        net.shape_planes.seed_with_waves()
        self.objective = Objective(net, pools)
        self.codes = Codes(len(pools.surface), net.architecture.style_size, net.half_size.device)
        self.steps = 0
        self._queue: list[Tensor] = []
        hidden = [layer.weight for layer in net.layers if layer.weight.shape[1] > 8]
        others = [p for p in net.layers.parameters() if all(p is not h for h in hidden)]
        # `start` is the share of the run over which a rate ramps up. Detail comes last, so that the
        # warp first lines the objects up.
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

    def step(self, done: float) -> None:
        """One update, `done` of the way through the run."""
        remaining = min(1.0, (1 - done) / 0.9) + 0.005
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * remaining * min(1.0, 0.02 + done / group["start"])
        if not self._queue:
            order = torch.randperm(len(self.codes.values), device=self.codes.values.device)
            self._queue = list(order.tensor_split(max(1, len(order) // _BATCH)))
        objects = self._queue.pop()
        codes = self.codes.values[objects].requires_grad_()
        noisy = codes + _CODE_NOISE * remaining * torch.randn_like(codes)
        self.objective(objects, noisy).mean().backward()
        for optimiser in self._optimisers:
            optimiser.step()
            optimiser.zero_grad()
        assert codes.grad is not None
        self.codes.step(objects, codes.grad, _CODE_RATE * remaining, _CODE_DECAY)
        self.steps += 1

    def state_dict(self) -> dict[str, Any]:
        return {
            "synthesis": self.synthesis.state_dict(),
            "codes": self.codes.values,
            "moment": self.codes.moment,
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "steps": self.steps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.synthesis.load_state_dict(state["synthesis"])
        self.codes.values.copy_(state["codes"])
        self.codes.moment.copy_(state["moment"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.steps = state["steps"]
