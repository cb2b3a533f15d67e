"""Tri-planes: features of a 3D point, read from three axis-aligned pictures at each resolution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import plane_kernels
from .plane_kernels import CHANNELS


class TriPlanes(nn.Module):
    def __init__(self, half_size: Sequence[float], resolutions: Sequence[int]) -> None:
        """A resolution counts cells along the box's longest side, whose `half_size` is 1."""
        super().__init__()
        rows, cells = [], 0
        for resolution in resolutions:
            sizes = [max(2, round(resolution * half)) for half in half_size]
            for across, down in ((0, 1), (0, 2), (1, 2)):
                rows.append((cells, across, down, sizes[across], sizes[down]))
                cells += sizes[across] * sizes[down]
        self.layout = np.array(rows, dtype=np.int64)
        self.width = len(rows) * CHANNELS
        self.table = nn.Parameter(torch.zeros(cells, CHANNELS))

    def forward(self, points: Tensor) -> Tensor:
        """[..., 3] in [-1, 1] to [..., width]."""
        flat = points.reshape(-1, 3)
        if flat.is_cpu:
            features = _Lookup.apply(self.table, flat.contiguous(), self.layout)
        else:
            features = self.plain(flat)
        return features.view(*points.shape[:-1], self.width)

    def plain(self, points: Tensor) -> Tensor:
        """The same for [N, 3], in plain PyTorch."""
        features = []
        for index, (_, across, down, _, _) in enumerate(self.layout.tolist()):
            picture = self.plane(index).permute(2, 0, 1)[None]
            where = points[None, None, :, [across, down]]
            found = nn.functional.grid_sample(picture, where, "bilinear", "border", True)
            features.append(found[0, :, 0].T)
        return torch.cat(features, 1)

    def plane(self, index: int) -> Tensor:
        """A view [rows, columns, 8] of the table."""
        first, _, _, columns, rows = self.layout[index].tolist()
        return self.table[first : first + columns * rows].view(rows, columns, CHANNELS)

    @torch.no_grad()
    def seed_with_waves(self) -> None:
        """Start the coarsest planes as smooth waves, so that a network can tell places apart."""
        for index in range(3):
            plane = self.plane(index)
            axes = [torch.linspace(-1, 1, size) for size in plane.shape[:2]]
            grid = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
            phases = grid @ torch.randn(2, CHANNELS) * 1.5 + torch.rand(CHANNELS) * 2 * torch.pi
            plane.copy_(0.7 * phases.sin())


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, points: Tensor, layout: Any) -> Tensor:
        ctx.save_for_backward(table, points)
        ctx.layout = layout
        features = torch.empty(len(points), len(layout) * CHANNELS)
        plane_kernels.sample(table.numpy(), layout, points.numpy(), features.numpy(), 0)
        return features

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        table, points = ctx.saved_tensors
        common = (ctx.layout, points.numpy(), gradients[0].contiguous().numpy())
        by_table = by_points = None
        if ctx.needs_input_grad[0]:
            by_table = torch.zeros_like(table)
            plane_kernels.table_gradient(*common, by_table.numpy())
        if ctx.needs_input_grad[1]:
            by_points = torch.zeros_like(points)
            plane_kernels.point_gradient(table.numpy(), *common, by_points.numpy())
        return by_table, by_points, None
