"""The presets: a generator's shape, its camera prior, and how it is trained."""

import math
from dataclasses import dataclass, replace

from ..errors import InputError
from ..generators.stylenerf.settings import FieldSettings, Settings


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's. Lengths of time are counted in pictures shown."""

    settings: Settings
    pictures: int = 25_000_000
    batch: int = 64
    part: int = 4  # pictures that go through the networks at once
    rate: float = 0.0025
    cooling: float = 0.0  # the share of the run, at its end, over which the rate falls
    r1: float = 0.5
    growing: tuple[float, float] = (0.02, 0.2)  # the shares of the run at which it starts and ends
    checked_rays: int = 256  # of the NeRF-path regulariser
    centred: bool = True  # hold the foreground to the middle of the picture
    mixing: float = 0.9  # the chance that the upsampler has another subject's styles
    averaged: int = 20_000  # the half-life of the weights' average
    augmenting: int = 500_000  # in which the chance of an augmentation can go from 0 to 1
    critic_channels: tuple[int, int] = (16384, 512)  # times a layer's side, and at most
    critic_lead: float = 0.0  # the share of the run in which only the discriminator learns

    @property
    def parts(self) -> int:
        return self.batch // self.part

    def at_side(self, side_px: int) -> "Recipe":
        rays = self.settings.resolution_vol
        sides = [rays << doublings for doublings in range(1, 6)]
        if side_px not in sides:
            raise InputError(f"This preset's side may be {', '.join(map(str, sides))} pixels.")
        return self._with(self.settings.model_copy(update={"img_resolution": side_px}))

    def tuning(self, settings: Settings) -> "Recipe":
        """For a generator that is already trained, and meets a new discriminator."""
        return replace(
            self._with(settings),
            pictures=self.pictures // 10,
            rate=self.rate / 2,
            growing=(-1, 0),
            centred=False,
            augmenting=min(self.augmenting, 100_000),
            critic_lead=0.05,
        )

    def _with(self, settings: Settings) -> "Recipe":
        """R1 grows with the number of pixels."""
        r1 = self.r1 * (settings.img_resolution / self.settings.img_resolution) ** 2
        return replace(self, settings=settings, r1=r1)


_FACES = Settings(
    z_dim=512,
    w_dim=512,
    img_resolution=256,
    fov=12,
    depth_range=(0.88, 1.12),
    range_u=(-0.3, 0.3),
    range_v=(math.pi / 2 - 0.155, math.pi / 2 + 0.155),
    range_radius=(1, 1),
    gaussian_camera=True,
    ray_align_corner=False,
    bg_start=0.5,
    z_dim_bg=32,
    background_kwargs=FieldSettings(hidden_size=64, n_blocks=4),
    upsample_mode="nn_cat",
    conv_clamp=256,
)
_CARS = {
    **{"fov": 16, "depth_range": (0.8, 1.2), "n_ray_samples": 16},
    **{"range_u": (-math.pi, math.pi), "gaussian_camera": False, "upsample_mode": "pixelshuffle"},
}
_SMALL = {
    **{"z_dim": 64, "w_dim": 64, "num_layers": 2, "lr_multiplier": 0.03, "img_resolution": 32},
    **{"resolution_vol": 16, "n_ray_samples": 6, "n_bg_samples": 2, "z_dim_bg": 8},
    **{"rgb_out_dim": 48, "channel_max": 48, "upsample_mode": "pixelshuffle", "conv_clamp": None},
    "foreground_kwargs": FieldSettings(hidden_size=48, n_blocks=4),
    "background_kwargs": FieldSettings(hidden_size=24, n_blocks=2),
}

PRESETS = {
    "small": Recipe(
        _FACES.model_copy(update=_SMALL),
        pictures=200_000,
        batch=16,
        part=8,
        rate=0.01,
        r1=0.4,
        cooling=0.4,
        growing=(0.06, 0.16),
        checked_rays=16,
        mixing=0,
        averaged=4000,
        augmenting=100_000,
        critic_channels=(768, 96),
    ),
    "faces": Recipe(_FACES),
    "animals": Recipe(_FACES, augmenting=100_000),
    "cars": Recipe(_FACES.model_copy(update=_CARS), checked_rays=0),
}
