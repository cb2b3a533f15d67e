"""Networks that turn pictures into features, for Fréchet and kernel distances."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..devices import fast_dtype
from ..errors import InputError

DINO = "facebook/dinov2-small"
_IMAGENET = torch.tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])[..., None, None]


@dataclass(frozen=True)
class Features:
    frechet: str  # what its two distances are called
    kernel: str
    of: Callable[[Tensor], Tensor]  # sRGB [B, 3, H, W] from 0 to 1, to [B, features]


def dinov2(device: torch.device) -> Features:
    """The class token. The weights are fetched from Hugging Face once."""
    try:
        from transformers import Dinov2Model
        from transformers.utils.logging import disable_progress_bar
    except ImportError as error:
        raise InputError(
            "Evaluation needs the package transformers: pip install '.[evaluate]' in the clone."
        ) from error
    disable_progress_bar()
    network: torch.nn.Module = Dinov2Model.from_pretrained(DINO, use_safetensors=True)
    dtype = fast_dtype(device)
    network.to(device, dtype).eval().requires_grad_(False)

    def features(pictures: Tensor) -> Tensor:
        inputs = ((pictures - _IMAGENET[0]) / _IMAGENET[1]).to(device, dtype)
        return network(inputs).pooler_output.float().cpu()

    return Features("FD-DINOv2", "KD-DINOv2", features)
