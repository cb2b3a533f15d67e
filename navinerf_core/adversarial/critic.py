"""The discriminator: a residual network that grows with the generator."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, leaky_relu

from ..generators.stylenerf.layers import GAIN, Scaled, activate

_LAST_SIDE = 4


class _Conv(nn.Module):
    """With weights of unit size, so that one learning rate suits all layers."""

    def __init__(self, inputs: int, outputs: int, taps: int, gain: float = GAIN) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, taps, taps))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._scale = gain / (inputs * taps**2) ** 0.5

    def forward(self, values: Tensor) -> Tensor:
        return conv2d(values, self.weight * self._scale, self.bias, 1, self.weight.shape[-1] // 2)


class _Halving(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.from_colour = _Conv(3, inputs, 1)
        self.first, self.second = _Conv(inputs, inputs, 3), _Conv(inputs, outputs, 3, 1)
        self.skip = _Conv(inputs, outputs, 1, 1 / GAIN)

    def forward(self, values: Tensor) -> Tensor:
        halved = avg_pool2d(leaky_relu(self.first(values), 0.2, True), 2)
        return leaky_relu(self.second(halved), 0.2, True) + self.skip(avg_pool2d(values, 2))


class Critic(nn.Module):
    def __init__(self, side_px: int, channels: int, most_channels: int) -> None:
        super().__init__()
        sides = [side_px >> n for n in range(max(2, (side_px // _LAST_SIDE).bit_length()))]
        widths = [min(max(channels // side, 16), most_channels) for side in sides]
        self._side = side_px
        self._blocks = [_Halving(*pair) for pair in pairwise(widths)]
        self.blocks = nn.ModuleList(self._blocks)
        self.last = _Conv(widths[-1] + 1, widths[-1], 3)
        self.dense = Scaled(widths[-1] * sides[-1] ** 2, widths[-1])
        self.verdict = Scaled(widths[-1], 1)

    def forward(self, pictures: Tensor, fade: float = 1.0) -> Tensor:
        """Logits [B], high for photos [B, 3, H, W]. `fade` is how far this size has come in."""
        pictures = pictures.contiguous(memory_format=torch.channels_last)
        top, *others = self._blocks[round(math.log2(self._side / pictures.shape[-1])) :]
        values = top(leaky_relu(top.from_colour(pictures), 0.2))
        if fade < 1 and others:
            coarse = leaky_relu(others[0].from_colour(avg_pool2d(pictures, 2)), 0.2)
            values = coarse.lerp(values, fade)
        for block in others:
            values = block(values)
        # The spread over the batch gives away a generator that draws one subject only.
        spread = (values.float().var(0, correction=0) + 1e-8).sqrt().mean().to(values.dtype)
        values = torch.cat([values, spread.expand_as(values[:, :1])], 1)
        hidden = activate(self.dense(leaky_relu(self.last(values), 0.2).flatten(1)))
        return self.verdict.forward(hidden)[:, 0].float()
