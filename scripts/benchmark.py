"""Times what an artist waits for, at the client of a real server. Run it on a quiet machine.

python -m scripts.benchmark
"""

import argparse
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
import torch

from addon.wire.client import Client
from addon.wire.launch import private_server
from addon.wire.messages import ExtractMesh, Preview, Subject
from navinerf_core import model_file
from navinerf_core.cameras import Camera, framing
from navinerf_core.cli.demo import view_of
from navinerf_core.devices import cores_left_to_kernels, device_name, pick_device
from navinerf_core.fields import integrate
from navinerf_core.generators.compact.field import CompactField
from navinerf_core.models import Model
from navinerf_core.rendering import camera_rays


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def scrub(client: Client, model: Model, camera: Camera, refined: bool, count: int) -> list[float]:
    """Each frame moves another slider, so nothing can be reused."""
    rng, times = np.random.default_rng(0), []
    for index in range(count):
        sliders = {model.sliders[index % len(model.sliders)].name: rng.uniform(-1, 1)}
        request = Preview("", Subject("heads", index % 5, None, sliders), view_of(camera), refined)
        times.append(milliseconds(partial(client.call, request)))
    return times


@cores_left_to_kernels()
def plain_frame(model: Model, camera: Camera) -> None:
    field = model.generator.field(model.sample(0))
    assert isinstance(field, CompactField)
    for pixels in np.split(camera.pixel_centres(), 32):
        integrate(field, camera_rays(field, camera, pixels)[0]).colour.cpu()


@contextmanager
def memory_samples(pid: int) -> Iterator[list[int]]:
    process, samples, stop = psutil.Process(pid), [], threading.Event()

    def watch() -> None:
        while not stop.wait(0.02):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        stop.set()
        watcher.join()


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    device = pick_device(args.device)
    model = model_file.load_generator("heads", device)
    small, medium, large = (
        framing(model.generator.bounds, 15, size=size)
        for size in ((256, 256), (512, 512), (1920, 1080))
    )
    began = time.perf_counter()
    with (
        private_server(sys.executable, args.device) as (client, server),
        memory_samples(server.process.pid) as memory,
    ):
        scrub(client, model, small, False, 1)
        start_s = time.perf_counter() - began
        times = {
            "Slider change to a 256 px frame": scrub(client, model, small, False, 100),
            "The same, antialiased": scrub(client, model, small, True, 20),
            "512 px, antialiased": scrub(client, model, medium, True, 10),
            "1920 x 1080, antialiased": scrub(client, model, large, True, 5),
        }
        mesh = partial(client.call, ExtractMesh(Subject("heads")))
        times["Mesh at resolution 256"] = [milliseconds(mesh) for _ in range(3)]
    plain = milliseconds(partial(plain_frame, model, small))

    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| Work | Median | 95th percentile |\n|---|---|---|")
    for name, each in times.items():
        print(f"| {name} | {np.median(each):,.0f} ms | {np.percentile(each, 95):,.0f} ms |")
    ratio = plain / np.median(next(iter(times.values())))
    print(f"\nA 256 px frame by plain volume rendering: {plain:,.0f} ms, {ratio:.0f} times as long")
    print(f"Starting the server, to its first frame: {start_s:.1f} s")
    print(f"The server's peak resident memory: {max(memory) / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
