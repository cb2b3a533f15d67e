"""navinerf info"""

import json
from argparse import Namespace

from .. import model_file


def run(args: Namespace) -> None:
    model = model_file.load(args.model)
    generator = model.generator
    if args.json:
        description = {
            "kind": generator.kind,
            "bounds": generator.bounds.tolist(),
            "layers": generator.layer_count,
            "style_size": generator.style_size,
            "settings": generator.settings(),
            "slider_set": model.slider_set,
            "sliders": [{"name": s.name, "low": s.low, "high": s.high} for s in model.sliders],
            "licence": model.licence,
        }
        print(json.dumps(description, indent=2))
        return
    low, high = generator.bounds
    print(f"file     {model_file.locate(args.model)}")
    print(f"kind     {generator.kind} generator")
    print(f"styles   {generator.layer_count} layers of {generator.style_size}")
    print("size    ", " x ".join(f"{side:.3g}" for side in high - low))
    print("sliders ", ", ".join(slider.name for slider in model.sliders) or "none")
    print("licence ", model.licence.partition("\n")[0] or "none stated")
