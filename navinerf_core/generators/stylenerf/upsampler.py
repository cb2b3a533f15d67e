"""The blocks that double a picture of features, [B, rows, columns, channels], again and again."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d, leaky_relu, pad

from .layers import GAIN, Modulated, Scaled, activate
from .settings import Settings

_STRIP_ROWS = 8  # a CPU takes this many through a whole block, so that they stay in its cache


class Conv(Modulated):
    def __init__(self, inputs: int, outputs: int, settings: Settings) -> None:
        super().__init__(inputs, outputs, settings.w_dim)
        self.w_avg: Tensor | None  # the running mean square of the input
        self.register_buffer("w_avg", torch.ones(()) if settings.magnitude_ema_beta > 0 else None)

    def matrix(self, style: Tensor) -> Tensor:
        return super().matrix(style) * (1 if self.w_avg is None else self.w_avg.rsqrt())


class DoublingConv(Conv):
    def __init__(self, inputs: int, outputs: int, settings: Settings) -> None:
        super().__init__(inputs, outputs, settings)
        self._shuffles = settings.upsample_mode == "pixelshuffle"
        reads, gives = (outputs, 4 * outputs) if self._shuffles else (2 * outputs, outputs)
        self.adapter = nn.ModuleList([Scaled(reads, outputs // 4), Scaled(outputs // 4, gives)])

    def through(self, values: Tensor, matrix: Tensor) -> Tensor:
        values = torch.bmm(values.flatten(1, -2), matrix).view(*values.shape[:-1], -1)
        batch, rows, columns, channels = values.shape
        detail = self._shuffled(values) if self._shuffles else self._from_neighbours(values)
        doubled = (values[:, :, None, :, None] + detail).reshape(batch, 2 * rows, 2 * columns, -1)
        # The blur reaches two pixels back and one on.
        taps = _kernel(GAIN, values)
        blurred = conv2d(doubled.permute(0, 3, 1, 2), taps, GAIN * self.bias, 1, 2, 1, channels)
        return leaky_relu(blurred.permute(0, 2, 3, 1)[:, :-1, :-1], 0.2)

    def _shuffled(self, values: Tensor) -> Tensor:
        """[B, rows, 2, columns, 2, channels]"""
        first, second = self.adapter
        return second(activate(first(values))).unflatten(-1, (-1, 2, 2)).permute(0, 1, 4, 2, 5, 3)

    def _from_neighbours(self, values: Tensor) -> Tensor:
        """The same, from each pixel and the mean of the two beside its corner.

        The adapter's first layer is linear, so it runs before the size is doubled.
        """
        first, second = self.adapter
        assert isinstance(first, Scaled)
        own, others = (first.weight / first.weight.shape[1] ** 0.5).T.chunk(2)
        beside = pad(values @ others / 2, (0, 0, 1, 1, 1, 1))
        vertical = torch.stack([beside[:, :-2, 1:-1], beside[:, 2:, 1:-1]], 2)
        sideways = torch.stack([beside[:, 1:-1, :-2], beside[:, 1:-1, 2:]], 3)
        centre = (values @ own + first.bias)[:, :, None, :, None]
        return second.forward(activate(centre + vertical[:, :, :, :, None] + sideways[:, :, None]))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, settings: Settings, last: bool) -> None:
        super().__init__()
        self._last = last
        self.conv0 = DoublingConv(inputs, outputs, settings)
        self.conv1 = Conv(outputs, outputs, settings)
        self.torgb = Modulated(outputs, 3, settings.w_dim, head=True)
        self._limit, self._sums_colours = settings.conv_clamp, not settings.no_residual_img

    def forward(self, features: Tensor, picture: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        """Both at twice the size, for the block's three styles [B, 3, style_size]."""
        layers, rows = (self.conv0, self.conv1, self.torgb), features.shape[1]
        matrices = [
            layer.matrix(style) for layer, style in zip(layers, styles.unbind(1), strict=True)
        ]
        if features.is_cpu and not torch.is_grad_enabled():
            strips = (
                self._rows(features, matrices, first, first + _STRIP_ROWS)
                for first in range(0, rows, _STRIP_ROWS)
            )
            features, colour = (torch.cat(parts, 1) for parts in zip(*strips, strict=True))
        else:
            features, colour = self._rows(features, matrices, 0, rows)
        if self._sums_colours:
            taps = _kernel(4, picture)
            doubled = conv_transpose2d(picture.permute(0, 3, 1, 2), taps, None, 2, 1, groups=3)
            colour = colour + doubled.permute(0, 2, 3, 1)
        return features, colour

    def _rows(
        self, features: Tensor, matrices: list[Tensor], first: int, end: int
    ) -> tuple[Tensor, Tensor]:
        """The features and colour that come of some rows. The last block passes no features on."""
        low = max(first - 2, 0)  # the doubling reads two rows back and one on
        doubled = self.conv0.through(features[:, low : end + 1], matrices[0])
        doubled = self._clamp(doubled[:, 2 * (first - low) : 2 * (end - low)])
        features = self._clamp(self.conv1.through(doubled, matrices[1]))
        colour = self._clamp(self.torgb.through(features, matrices[2]))
        return features[..., :0].clone() if self._last else features, colour

    def _clamp(self, values: Tensor) -> Tensor:
        return values if self._limit is None else values.clamp(-self._limit, self._limit)


def _kernel(gain: float, values: Tensor) -> Tensor:
    """(1, 3, 3, 1) / 8 each way, made on the device, as a captured graph allows no copy to it."""
    taps = (4 - torch.arange(-3, 4, 2, device=values.device).abs()).to(values.dtype) / 8
    return (gain * taps.outer(taps)).repeat(values.shape[-1], 1, 1, 1)
