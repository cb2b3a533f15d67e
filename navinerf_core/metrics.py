"""How close a picture is to a photo. Both are sRGB from 0 to 1."""

import math

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity


def psnr(mean_square_error: float) -> float:
    return -10 * math.log10(max(mean_square_error, 1e-12))


def ssim(a: NDArray[np.floating], b: NDArray[np.floating]) -> float:
    """With the Gaussian window of Wang et al., as papers on radiance fields report it."""
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(a, b, data_range=1, channel_axis=-1, **window))


def on_white(rgba: NDArray[np.floating]) -> NDArray[np.floating]:
    return 1 + (rgba[..., :3] - 1) * rgba[..., 3:]
