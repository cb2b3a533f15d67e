"""What an artist waits for with the bundled model, at the client of a real server."""

import time
from functools import partial

import numpy as np

from addon.wire.messages import ExtractMesh, Preview, Subject
from navinerf_core import model_file
from navinerf_core.cameras import framing
from navinerf_core.cli.demo import view_of
from navinerf_core.generators.compact.field import CompactField
from navinerf_core.generators.compact.generator import CompactGenerator
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.rendering import render

from .measuring import Bench, compare, milliseconds, report, row, waits

_FRAMES = {  # size, antialiased, whether the camera moves and not a slider, and how many
    "Slider change to a 256 px frame": ((256, 256), False, False, 100),
    "The same, antialiased": ((256, 256), True, False, 20),
    "Slider change, 1024 px": ((1024, 1024), False, False, 6),
    "Camera move, 512 px": ((512, 512), False, True, 24),
    "Camera move, 1920 x 1080": ((1920, 1080), False, True, 6),
    "The same, antialiased, as a render": ((1920, 1080), True, True, 3),
}


def run(bench: Bench) -> None:
    model, rng = model_file.load_generator("heads", bench.device), np.random.default_rng(0)
    generator, began = model.generator, time.perf_counter()
    assert isinstance(generator, CompactGenerator)

    def plain(subject: Subject) -> CompactField:
        styles = model.edit(model.sample(subject.seed), subject.sliders)
        return CompactField(generator.synthesis, styles, plain=True)

    with bench.server() as (client, memory):
        client.call(Preview("", Subject("heads"), view_of(generator.camera(0, (256, 256)))))
        start_s = time.perf_counter() - began
        row("Work", "Median", "95th percentile", "Plain path", "Ratio", "Agreement")
        for name, (size, refined, moving, count) in _FRAMES.items():
            requests = []
            for index in range(count):
                slider = model.sliders[index % len(model.sliders)].name
                subject = Subject("heads", index % 5, sliders={slider: rng.uniform(-1, 1)})
                camera = framing(generator.bounds, 15 + moving * 360 * index / count, size=size)
                requests.append(
                    Preview("", Subject("heads") if moving else subject, view_of(camera), refined)
                )
            slowly = partial(render, plain(requests[-1].subject), camera, refined)
            compare(name, waits(client, requests), client, requests[-1], slowly)
        times = waits(client, [ExtractMesh(Subject("heads"))] * 3)
    dense = milliseconds(partial(extract, plain(Subject("heads")), MeshSettings(min_island=0)))
    report("Mesh at resolution 256", times, dense)
    print(f"\nFrom starting the server to its first frame: {start_s:.1f} s")
    print(f"The server's peak resident memory: {max(memory) / 1e9:.2f} GB")
