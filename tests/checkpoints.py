"""Small StyleNeRF generators, and checkpoints of them in the layout that its training writes."""

import pickle
import sys
from collections import OrderedDict
from types import ModuleType
from unittest import mock

import torch

from navinerf_core.generators.stylenerf.generator import StyleNerfGenerator
from navinerf_core.generators.stylenerf.settings import Settings

CAMERA = {
    "fov": 12,
    "depth_range": [0.88, 1.12],
    "range_u": [-0.3, 0.3],
    "range_v": [1.4158, 1.7258],
    "range_radius": [1.0, 1.0],
    "gaussian_camera": True,
    "bg_start": 0.5,
}
FLAT = {
    "resolution_vol": 16,
    "rgb_out_dim": 6,
    "z_dim_bg": 4,
    "channel_max": 8,
    "upsample_mode": "pixelshuffle",
}
FIELD = {"hidden_size": 8, "n_blocks": 2}
BALL_RADIUS = 0.07


def small_generator(**changes):
    torch.manual_seed(0)
    fields = {"foreground_kwargs": FIELD, "background_kwargs": FIELD}
    sizes = {"z_dim": 10, "w_dim": 12, "img_resolution": 64, "num_layers": 2}
    generator = StyleNerfGenerator(Settings(**sizes | CAMERA | FLAT | fields | changes))
    generator.mapping.w_avg = generator.map(torch.randn(500, 10)).mean(0)
    return generator


def ball_generator():
    """Its first density is a ball for every style, as the sum of cos(pi p) falls with |p|."""
    generator = small_generator(ray_align_corner=False, n_ray_samples=24)
    field = generator.synthesis.fg_nerf
    first, second, density = field.fc_in, field.blocks[0], field.sigma_out
    for layer in (first, second, density):
        layer.affine.weight.zero_()
        layer.weight[0] = 0
    first.weight[:, 12:] = 0
    first.weight[0, 3:6] = second.weight[0, 0] = 1
    at_surface = 2 * (2 + torch.cos(torch.tensor(torch.pi * BALL_RADIUS))) / 3**0.5
    density.weight[0, 0], density.bias[0] = 1e7 * 8**0.5, -1e7 * at_surface
    for block in (generator.synthesis.b32, generator.synthesis.b64):
        block.torgb.weight *= 0.1
    field.to_rgb.weight *= 0.2
    return generator


def arguments():
    """What the reference stores of how `small_generator` would be built."""
    field = FIELD | {"predict_rgb": True}
    synthesis = FLAT | {
        "module_name": "training.stylenerf.NeRFSynthesisNetwork",
        "z_dim": 0,
        "kernel_size": 1,
        "use_noise": False,
        "camera_kwargs": CAMERA | {"angular_camera": True},
        "foreground_kwargs": field,
        "background_kwargs": field | {"inverse_sphere": True},
    }
    top = {"z_dim": 10, "w_dim": 12, "c_dim": 0, "img_resolution": 64, "img_channels": 3}
    return top | {"mapping_kwargs": {"num_layers": 2}, "synthesis_kwargs": synthesis}


def _reconstruct_persistent_obj(meta):
    raise AssertionError("a checkpoint was executed")


_reconstruct_persistent_obj.__module__ = "torch_utils.persistence"


class _Record:
    def __init__(self, module, **more):
        self.state = more | {
            "_parameters": OrderedDict(module._parameters),
            "_buffers": OrderedDict(module._buffers),
            "_modules": OrderedDict(
                (name, _Record(child)) for name, child in module.named_children()
            ),
        }

    def __reduce__(self):
        return _reconstruct_persistent_obj, ({"module_src": "1 / 0", "state": self.state},)


def dumps(generator, stored=None, alpha=1.0, protocol=4, **beside):
    network = _Record(generator, _init_kwargs=stored or arguments())
    network.state["_modules"]["synthesis"].state["_buffers"]["alpha"] = torch.tensor(alpha)
    names = {name: ModuleType(name) for name in ("torch_utils", "torch_utils.persistence")}
    names["torch_utils.persistence"]._reconstruct_persistent_obj = _reconstruct_persistent_obj
    with mock.patch.dict(sys.modules, names):
        return pickle.dumps(beside | {"G_ema": network}, protocol)


def write_ball(path):
    stored = arguments()
    stored["synthesis_kwargs"]["camera_kwargs"]["ray_align_corner"] = False
    stored["synthesis_kwargs"]["n_ray_samples"] = 24
    path.write_bytes(dumps(ball_generator(), stored))
    return path
