"""StyleNeRF at the 256 px face model's size. Its weights are random, so its pictures are noise."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from addon.wire.messages import Discover, ExtractMesh, Preview, Request, Subject
from navinerf_core import model_file
from navinerf_core.adversarial.recipes import PRESETS
from navinerf_core.cli.demo import view_of
from navinerf_core.generators.stylenerf.generator import StyleNerfGenerator
from navinerf_core.models import Model
from navinerf_core.navigation.discovery import closed_form_sliders
from navinerf_core.navigation.methods import Method

from .measuring import Bench, milliseconds, row, waits

_FACES = PRESETS["faces"].settings
_NORMALISED = {
    name: getattr(_FACES, name).model_copy(update={"normalized_feat": True})
    for name in ("foreground_kwargs", "background_kwargs")
}
_UPSAMPLERS: dict[str, dict[str, Any]] = {  # with what else the authors' models of each kind have
    "pixelshuffle": {"rgb_out_dim": 64, "no_residual_img": True, **_NORMALISED},
    "nn_cat": {},
}


def run(bench: Bench) -> None:
    columns = [_measure(upsampler, bench) for upsampler in _UPSAMPLERS]
    row("Work", *_UPSAMPLERS)
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def _measure(upsampler: str, bench: Bench) -> dict[str, str]:
    torch.manual_seed(0)
    own = {"upsample_mode": upsampler, **_UPSAMPLERS[upsampler]}
    generator = StyleNerfGenerator(_FACES.model_copy(update=own))
    generator.synthesis.fg_nerf.sigma_out.bias.fill_(100)  # so that there is something to mesh
    closed_form = partial(closed_form_sliders, generator.to(bench.device), Method("ganspace"))
    times = {"Closed-form sliders": [milliseconds(closed_form)]}
    whole, *_ = closed_form()
    late = replace(whole, name="late", direction=whole.direction.clone())
    late.direction[: generator.synthesis.settings.field_styles] = 0
    path = str(bench.work / f"{upsampler}.navinerf")
    model_file.save(Model(generator, (whole, late)), Path(path))

    def frames(slider: str, count: int, refined: bool = False) -> list[Request]:
        subjects = (Subject(path, sliders={slider: (n + 1) / 10}) for n in range(count))
        return [
            Preview("", each, view_of(generator.camera(10, (256, 256))), refined)
            for each in subjects
        ]

    with bench.server() as (client, memory):
        work: dict[str, list[Request]] = {
            "Slider change to a 256 px frame": frames(whole.name, 9),
            "The same, for the upsampler's styles alone": frames(late.name, 9),
            "A frame with fine alpha and depth": frames(whole.name, 3, True),
            "Mesh at resolution 256": [ExtractMesh(Subject(path))],
        }
        times |= {name: waits(client, requests) for name, requests in work.items()}
        drawing = max(memory)
        client.call(Discover(path, str(bench.work / "found.sliders"), 0.2))
    return {name: f"{np.median(each):,.0f} ms" for name, each in times.items()} | {
        "The server's peak memory": f"{drawing / 1e9:.1f} GB",
        "The same, in Discover": f"{max(memory) / 1e9:.1f} GB",
    }
