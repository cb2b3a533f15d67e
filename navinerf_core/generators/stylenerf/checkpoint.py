"""Turns a StyleNeRF .pkl into a generator. Nothing in the file is executed."""

import io
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...errors import InputError, first_problem
from . import pickles, records
from .generator import StyleNerfGenerator
from .pickles import DamagedError
from .settings import FieldSettings, Settings

MAX_BYTES = 1 << 30

_UNGROWN_SAMPLES = 20  # a pass has these, whatever the settings say, if `alpha` was never set
_CAMERA = (
    *("fov", "depth_range", "range_u", "range_v", "range_radius"),
    *("gaussian_camera", "ray_align_corner", "bg_start"),
)
_FLAT = (
    *("resolution_vol", "rgb_out_dim", "z_dim_bg", "upsample_mode"),
    *("channel_base", "channel_max", "conv_clamp", "magnitude_ema_beta"),
)

_Group = Mapping[str, Any]
_OFF = False  # None and empty values count as this too

# By group: the only supported value of each setting that changes the picture.
_FIELD = {
    **{"positional_encoding": "normal", "n_freq_posenc": 10, "downscale_p_by": 1},
    **{"predict_rgb": True, "activation": "lrelu", "magnitude_ema_beta": -1, "shuffle_factor": 1},
    **dict.fromkeys(("disable_latents", "no_sigma", "tcnn_backend"), _OFF),
    **dict.fromkeys(("use_viewdirs", "use_skip", "use_pos", "use_normal", "use_sdf"), _OFF),
    **dict.fromkeys(("add_rgb", "merge_sigma_feat", "final_sigmoid_act"), _OFF),
}
_SUPPORTED: dict[str, dict[str, Any]] = {
    "": {"c_dim": 0, "img_channels": 3},
    "mapping_kwargs": {"activation": "lrelu"},
    "synthesis_kwargs": {
        **{"z_dim": 0, "kernel_size": 1, "architecture": "skip", "activation": "lrelu"},
        **{"resample_filter": [1, 3, 3, 1], "block_name": "training.networks.SynthesisBlock"},
        **dict.fromkeys(("use_noise", "use_single_layer", "predict_camera"), _OFF),
        **dict.fromkeys(("input_kwargs", "rectangular"), _OFF),
    },
    "camera_kwargs": {"angular_camera": True}
    | dict.fromkeys(("depth_transform", "dists_normalized"), _OFF),
    "renderer_kwargs": {"hierarchical": True, "sigma_type": "relu"}
    | dict.fromkeys(("no_background", "white_background"), _OFF),
    "foreground_kwargs": _FIELD | {"inverse_sphere": _OFF},
    "background_kwargs": _FIELD | {"inverse_sphere": True},
    "upsampler_kwargs": dict.fromkeys(("no_2d_renderer", "shared_rgb_style", "block_reses"), _OFF)
    | dict.fromkeys(("channel_dict", "out_channel_dict", "channel_base_sz"), _OFF),
}
# Those whose default is not the supported value.
_DEFAULTS = {
    **{"z_dim": 256, "kernel_size": 3, "use_noise": True},
    **{"angular_camera": False, "predict_rgb": False, "inverse_sphere": False},
}


class _UnsupportedError(Exception):
    pass


def read(path: Path) -> StyleNerfGenerator:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GB, which no StyleNeRF checkpoint is.")
    return parse(path.read_bytes(), str(path))


def parse(data: bytes, name: str) -> StyleNerfGenerator:
    if data.startswith(b"version"):
        raise InputError(f"{name} is a Git LFS pointer, not the checkpoint. Download the file.")
    if not data.startswith(b"\x80"):
        raise InputError(f"{name} is not a pickle. Give the .pkl that StyleNeRF's training wrote.")
    try:
        network = records.entries(pickles.read(io.BytesIO(data)), "its content").get("G_ema")
        return _generator(network, _settings(network), len(data))
    except DamagedError as error:
        raise InputError(f"{name} cannot be read as a StyleNeRF checkpoint: {error}.") from error
    except _UnsupportedError as error:
        raise InputError(f"{name} is not supported: {error}.") from error
    except ValidationError as error:
        raise InputError(f"{name} is not supported: {first_problem(error)}.") from error


def _settings(network: Any) -> Settings:
    groups = _groups(records.module_state(network, "G_ema").get("_init_kwargs"))
    kind = records.setting(groups["synthesis_kwargs"].get("module_name"), "module_name")
    if not (isinstance(kind, str) and kind.endswith("NeRFSynthesisNetwork")):
        raise _UnsupportedError(f"its module_name is {_shown(kind)}, not NeRFSynthesisNetwork")
    if not groups["mapping_kwargs"]:
        raise _UnsupportedError("it has no mapping_kwargs, and so no mapping network")
    if refused := [text for name, group in groups.items() for text in _refusals(name, group)]:
        raise _UnsupportedError("; ".join(refused))

    def values(group: str, *keys: str) -> dict[str, Any]:
        stated = groups[group]
        return {key: records.setting(stated[key], key) for key in keys if key in stated}

    settings = {
        **values("", "z_dim", "w_dim", "img_resolution"),
        **values("mapping_kwargs", "num_layers", "lr_multiplier"),
        **values("synthesis_kwargs", *_FLAT),
        **values("camera_kwargs", *_CAMERA),
        **values("renderer_kwargs", "n_ray_samples", "n_bg_samples"),
        **values("upsampler_kwargs", "no_residual_img"),
        **{
            group: values(group, *FieldSettings.model_fields)
            for group in ("foreground_kwargs", "background_kwargs")
        },
    }
    stored = records.member(network, "synthesis.alpha")
    alpha = -1 if stored is None else float(records.tensor(stored, (), "synthesis.alpha"))
    if -1 < alpha < 1:
        raise _UnsupportedError(f"synthesis.alpha is {alpha:.2g}, so it is only partly grown")
    if alpha <= -1:
        settings["n_ray_samples"] = _UNGROWN_SAMPLES
    return Settings.model_validate(settings)


def _groups(arguments: Any) -> dict[str, _Group]:
    """Older files have no camera, renderer or upsampler group, and keep those settings flat."""
    top = records.entries(arguments, "the settings of G_ema")
    flat = records.entries(top.get("synthesis_kwargs"), "synthesis_kwargs")
    groups: dict[str, Any] = {
        name: records.entries((top if name == "mapping_kwargs" else flat).get(name), name)
        for name in _SUPPORTED
    }
    return groups | {
        "": top,
        "synthesis_kwargs": flat,
        "camera_kwargs": groups["camera_kwargs"] or flat,
        "renderer_kwargs": groups["renderer_kwargs"] or flat,
        "upsampler_kwargs": ChainMap(groups["upsampler_kwargs"], flat),
    }


def _refusals(name: str, group: _Group) -> list[str]:
    refused = []
    for key, supported in _SUPPORTED[name].items():
        label = f"{name}.{key}".lstrip(".")
        value = records.setting(group.get(key, _DEFAULTS.get(key, supported)), label)
        if (value or _OFF) != supported:
            wanted = "off" if supported is _OFF else repr(supported)
            refused.append(f"{label} is {_shown(value)}, and must be {wanted}")
    return refused


def _generator(network: Any, settings: Settings, file_bytes: int) -> StyleNerfGenerator:
    shapes = {key: t.shape for key, t in StyleNerfGenerator.hollow(settings).state_dict().items()}
    if 2 * sum(shape.numel() for shape in shapes.values()) > file_bytes:
        raise DamagedError("its settings call for more weights than it has room for")
    tensors = {
        key: records.tensor(records.member(network, key), tuple(shape), key)
        for key, shape in shapes.items()
    }
    return StyleNerfGenerator.from_saved(settings, tensors)


def _shown(value: Any) -> str:
    return f"{value!r:.60}"
