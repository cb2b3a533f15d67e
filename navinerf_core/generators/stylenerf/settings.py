"""All that sets one StyleNeRF generator apart from another, but for its weights."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

# The limits keep a damaged file from claiming more than a few GB.
_Size = Annotated[int, Field(ge=1, le=2048)]
_Depth = Annotated[int, Field(ge=1, le=32)]
_Samples = Annotated[int, Field(ge=3, le=128)]
_Positive = Annotated[FiniteFloat, Field(gt=1e-6, lt=1e6)]
_Angle = Annotated[FiniteFloat, Field(ge=-7, le=7)]
_MAX_VALUES = 1 << 28  # in one layer's output


class FieldSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    hidden_size: _Size = 128
    n_blocks: _Depth = 8
    normalized_feat: bool = False


class Settings(BaseModel):
    """Names and defaults are those of the checkpoints, so that an error names what is in a file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    z_dim: _Size
    w_dim: _Size
    img_resolution: _Size
    num_layers: _Depth = 8  # of the mapping network
    lr_multiplier: _Positive = 0.01

    fov: Annotated[FiniteFloat, Field(ge=0.1, le=150)] = 49.13  # degrees
    depth_range: tuple[_Positive, _Positive] = (0.5, 6)
    range_u: tuple[_Angle, _Angle] = (0, 0)  # yaw from +X, in radians
    range_v: tuple[_Angle, _Angle] = (0.25, 0.25)  # angle from +Z
    range_radius: tuple[_Positive, _Positive] = (2.732, 2.732)
    gaussian_camera: bool = False
    ray_align_corner: bool = True

    resolution_vol: Annotated[int, Field(ge=2, le=256)] = 32
    rgb_out_dim: _Size = 256
    n_ray_samples: _Samples = 14
    n_bg_samples: Annotated[int, Field(ge=2, le=128)] = 4
    bg_start: Annotated[FiniteFloat, Field(gt=0, le=1)] = 1
    z_dim_bg: _Size = 128
    foreground_kwargs: FieldSettings = FieldSettings()
    background_kwargs: FieldSettings = FieldSettings()

    upsample_mode: Literal["nn_cat", "pixelshuffle"]
    channel_base: _Positive = 1
    channel_max: _Size = 1024
    conv_clamp: _Positive | None = None
    magnitude_ema_beta: FiniteFloat = -1
    no_residual_img: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> "Settings":
        if not self.blocks or max(self.blocks) != self.img_resolution:
            raise ValueError("img_resolution must be resolution_vol doubled once or more")
        if self.depth_range[0] >= self.depth_range[1]:
            raise ValueError("depth_range must run from near to far")
        if min(self.blocks.values()) < 4:
            raise ValueError("channel_base and channel_max leave a block under 4 channels")
        fields = (self.foreground_kwargs, self.background_kwargs)
        widest = max(self.rgb_out_dim, *(field.hidden_size for field in fields))
        samples = self.resolution_vol**2 * max(2 * self.n_ray_samples, self.n_bg_samples)
        if max(samples * widest, *(side**2 * n for side, n in self.blocks.items())) > _MAX_VALUES:
            raise ValueError(f"a layer would give over {_MAX_VALUES:,} values for one picture")
        return self

    @property
    def blocks(self) -> dict[int, int]:
        """The channels of each block of the upsampler, by the side of its output."""
        doublings = (self.img_resolution // self.resolution_vol).bit_length()
        sides = [self.resolution_vol << n for n in range(1, doublings)]
        return {s: min(int(32768 * self.channel_base) // s, self.channel_max) for s in sides}

    @property
    def field_styles(self) -> int:
        """How many of the styles the foreground reads. The upsampler has the rest."""
        return self.foreground_kwargs.n_blocks + 2

    @property
    def radius(self) -> float:
        return sum(self.range_radius) / 2

    @property
    def half_frame(self) -> float:
        """Half of what the picture spans at the origin."""
        return self.radius * math.tan(math.radians(self.fov) / 2)
