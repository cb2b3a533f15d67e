"""A neural field of one picture: an MLP from a pixel's position to its colour."""

import time
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .encoding import encode, encoded_size
from .metrics import psnr
from .progress import Progress

_PIXELS_A_STEP = 4096
_RATE = 1e-2
_SNAPSHOTS_AT = (0, 0.02, 0.1, 0.3, 1)


@dataclass
class Fit:
    errors: list[float] = field(default_factory=list)  # mean square, of each step's pixels
    snapshots: dict[int, NDArray[np.float32]] = field(default_factory=dict)  # by step
    psnr: float = 0.0  # of the whole picture, at the end


def fit_image(
    picture: Tensor, width: int, bands: int, steps: int, minutes: float, progress: Progress
) -> Fit:
    """Fit sRGB [H, W, 3] with three hidden layers, until `steps` or `minutes` are up."""
    torch.manual_seed(0)
    sizes = (encoded_size(2, bands), width, width)
    hidden = (layer for size in sizes for layer in (nn.Linear(size, width), nn.ReLU()))
    network = nn.Sequential(*hidden, nn.Linear(width, 3), nn.Sigmoid()).to(picture.device)
    optimiser = torch.optim.Adam(network.parameters())
    axes = (torch.arange(side, device=picture.device) for side in picture.shape[:2])
    places = (torch.cartesian_prod(*axes) + 0.5) / max(picture.shape[:2])
    colours, fit, began = picture.reshape(-1, 3), Fit(), time.monotonic()
    while True:
        step = len(fit.errors)
        done = min(1, max(step / steps, (time.monotonic() - began) / (60 * minutes)))
        if done == 1 or done >= _SNAPSHOTS_AT[len(fit.snapshots)]:
            with torch.no_grad():
                whole = torch.cat([network(encode(part, bands)) for part in places.split(1 << 16)])
            fit.snapshots[step] = whole.view_as(picture).cpu().numpy()
            fit.psnr = psnr(float((whole - colours).square().mean()))
        if done == 1:
            return fit
        progress(done, f"Fitting {width} wide, {bands} frequencies")
        # Without a ramp at the start, this rate kills most of a wide network's units.
        optimiser.param_groups[0]["lr"] = _RATE * min(1, (step + 1) / 50, 3 * (1 - done))
        chosen = torch.randint(len(colours), (_PIXELS_A_STEP,), device=picture.device)
        loss = nn.functional.mse_loss(network(encode(places[chosen], bands)), colours[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        fit.errors.append(loss.item())
