"""StyleNeRF's layers. Each is a matrix on the last axis, with the checkpoints' tensor names."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

GAIN = 2**0.5


def activate(values: Tensor) -> Tensor:
    return leaky_relu(values * GAIN, 0.2, inplace=True)


class Scaled(nn.Module):
    """rate * (W x / sqrt(inputs) + b)"""

    def __init__(self, inputs: int, outputs: int, rate: float = 1.0, bias: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full((outputs,), bias))
        self._rate, self._scale = rate, rate / inputs**0.5

    def forward(self, values: Tensor) -> Tensor:
        return linear(values, self.weight * self._scale, self.bias * self._rate)


class Modulated(nn.Module):
    """A layer whose inputs a style scales. Unless it is a `head`, each row is then normalised."""

    def __init__(self, inputs: int, outputs: int, style_size: int, head: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.affine = Scaled(style_size, inputs, bias=1.0)
        self._head = head

    def matrix(self, style: Tensor) -> Tensor:
        """[B, inputs, outputs], for styles [B, style_size]."""
        matrix = self.weight.T * self.affine(style)[:, :, None]
        if self._head:
            return matrix / matrix.shape[1] ** 0.5
        return matrix * (matrix.square().sum(1, keepdim=True) + 1e-8).rsqrt()

    def forward(self, values: Tensor, style: Tensor) -> Tensor:
        """For values [B, ..., inputs]. All but a head are activated."""
        return self.through(values, self.matrix(style))

    def through(self, values: Tensor, matrix: Tensor) -> Tensor:
        if self._head:
            return transform(values, matrix, self.bias)
        # Activated before it is a view, or autograd would copy all of it twice.
        flat = torch.baddbmm(GAIN * self.bias, values.flatten(1, -2), matrix, alpha=GAIN)
        return leaky_relu(flat, 0.2, inplace=True).view(*values.shape[:-1], -1)


def transform(values: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Values [B, ..., inputs] through each one's own matrix [B, inputs, outputs]."""
    return torch.baddbmm(bias, values.flatten(1, -2), matrix).view(*values.shape[:-1], -1)


class Mapping(nn.Module):
    w_avg: Tensor

    def __init__(self, latent_size: int, style_size: int, layers: int, rate: float) -> None:
        super().__init__()
        for index in range(layers):
            inputs = style_size if index else latent_size
            self.add_module(f"fc{index}", Scaled(inputs, style_size, rate))
        self.register_buffer("w_avg", torch.zeros(style_size))

    def forward(self, latents: Tensor) -> Tensor:
        values = latents * (latents.square().mean(-1, keepdim=True) + 1e-8).rsqrt()
        for layer in self.children():
            values = activate(layer(values))
        return values
