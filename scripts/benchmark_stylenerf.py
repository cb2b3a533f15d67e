"""Times a StyleNeRF generator of the 256 px face model's size, at the client of a real server.

python -m scripts.benchmark_stylenerf

Its weights are random, so this says nothing of its pictures. Run it on a quiet machine.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from addon.wire.launch import private_server
from addon.wire.messages import Discover, ExtractMesh, Preview, Request, Subject
from navinerf_core import model_file
from navinerf_core.cli.demo import view_of
from navinerf_core.generators.stylenerf.generator import StyleNerfGenerator
from navinerf_core.generators.stylenerf.settings import Settings
from navinerf_core.models import Model
from navinerf_core.navigation.discovery import closed_form_sliders
from navinerf_core.navigation.methods import Method

from .benchmark import memory_samples, milliseconds

_FACES = {
    **{"z_dim": 512, "w_dim": 512, "z_dim_bg": 32, "img_resolution": 256, "conv_clamp": 256},
    **{"fov": 12, "depth_range": (0.88, 1.12), "range_radius": (1, 1), "bg_start": 0.5},
    **{"range_u": (-0.3, 0.3), "range_v": (1.416, 1.726), "gaussian_camera": True},
    "background_kwargs": {"hidden_size": 64, "n_blocks": 4},
}
_UPSAMPLERS = {"pixelshuffle": 64, "nn_cat": 256}  # with the features that each takes


def measure(upsampler: str, device: str, folder: Path) -> dict[str, str]:
    torch.manual_seed(0)
    own = {"upsample_mode": upsampler, "rgb_out_dim": _UPSAMPLERS[upsampler]}
    generator = StyleNerfGenerator(Settings.model_validate(_FACES | own))
    generator.synthesis.fg_nerf.sigma_out.bias.fill_(100)  # so that there is something to mesh
    closed_form = partial(closed_form_sliders, generator, Method("ganspace"))
    times = {"Closed-form sliders": [milliseconds(closed_form)]}
    path, view = str(folder / f"{upsampler}.navinerf"), view_of(generator.camera(10, (256, 256)))
    model_file.save(Model(generator, closed_form()), Path(path))

    with (
        private_server(sys.executable, device) as (client, server),
        memory_samples(server.process.pid) as memory,
    ):
        subjects = [Subject(path, sliders={"direction_01": n / 10}) for n in range(9)]
        client.call(Preview("", subjects[0], view))
        work: dict[str, list[Request]] = {
            "Slider change to a 256 px frame": [Preview("", s, view) for s in subjects],
            "The same, with fine alpha and depth": [
                Preview("", s, view, True) for s in subjects[:3]
            ],
            "Mesh at resolution 256": [ExtractMesh(subjects[0])],
        }
        for name, requests in work.items():
            times[name] = [milliseconds(partial(client.call, request)) for request in requests]
        drawing = max(memory)
        client.call(Discover(path, str(folder / "found.sliders"), 0.5))
    return {name: f"{np.median(each) / 1000:.2f} s" for name, each in times.items()} | {
        "The server's peak memory": f"{drawing / 1e9:.1f} GB",
        "The same, after half a minute of Discover": f"{max(memory) / 1e9:.1f} GB",
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark_stylenerf", description=__doc__)
    parser.add_argument("--device", default="auto")
    device = parser.parse_args().device
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(upsampler, device, Path(folder)) for upsampler in _UPSAMPLERS]
    print(f"| Work | {' | '.join(_UPSAMPLERS)} |\n|---|---|---|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
