"""navinerf info"""

import json
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from .. import model_file
from ..capture.shots import remarks
from ..models import Model
from ..scenes.scene import Scene
from .common import chosen_model

_Facts = tuple[dict[str, Any], list[tuple[str, str]]]
"""For JSON, and as labelled lines."""


def run(args: Namespace) -> None:
    model = chosen_model(args, "cpu")
    facts, lines = _of_scene(model) if isinstance(model, Scene) else _of_generator(model)
    if args.json:
        print(json.dumps(facts | {"licence": model.licence}, indent=2))
        return
    size = " x ".join(f"{side:.3g}" for side in np.ptp(facts["bounds"], axis=0))
    licence = model.licence.partition("\n")[0] or "none stated"
    file = model_file.locate(args.model)
    for label, text in [("file", file), *lines, ("size", size), ("licence", licence)]:
        print(f"{label:9}{text}")


def _of_generator(model: Model) -> _Facts:
    generator = model.generator
    facts = {
        "kind": generator.kind,
        "bounds": generator.bounds.tolist(),
        "layers": generator.layer_count,
        "style_size": generator.style_size,
        "viewing": asdict(generator.viewing),
        "settings": generator.settings(),
        "slider_set": model.slider_set,
        "sliders": [{"name": s.name, "low": s.low, "high": s.high} for s in model.sliders],
    }
    return facts, [
        ("kind", f"{generator.kind} generator"),
        ("styles", f"{generator.layer_count} layers of {generator.style_size}"),
        ("sliders", ", ".join(slider.name for slider in model.sliders) or "none"),
    ]


def _of_scene(scene: Scene) -> _Facts:
    layout = scene.layout
    facts = {
        "kind": scene.kind,
        "bounds": layout.bounds,
        "settings": scene.settings(),
        "sliders": [],
    }
    return facts, [
        ("kind", f"scene, by the {layout.method} method"),
        ("photos", str(len(scene.cameras))),
        *(("note", line) for line in remarks(layout.notes, layout.dropped)),
    ]
