"""What the parts of the benchmark share."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from addon.wire.client import Client
from addon.wire.launch import private_server
from addon.wire.messages import Preview, Request, Subject
from navinerf_core.cameras import Camera
from navinerf_core.capture.datasets import read_dataset
from navinerf_core.capture.shots import Capture
from navinerf_core.cli.demo import view_of
from navinerf_core.metrics import on_white, psnr
from navinerf_core.rendering import Picture


@dataclass(frozen=True)
class Bench:
    device: torch.device
    data: Path
    work: Path
    seed: int
    only: list[str] | None

    @contextmanager
    def server(self) -> Iterator[tuple[Client, list[int]]]:
        """A client of a real one, and samples of that one's memory."""
        with (
            private_server(sys.executable, str(self.device)) as (client, server),
            memory_samples(server.process.pid) as memory,
        ):
            yield client, memory


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - began)


def waits(client: Client, requests: Iterable[Request]) -> list[float]:
    """In milliseconds, from sending each to having its arrays."""
    return [milliseconds(partial(client.call, request)) for request in requests]


def moves(client: Client, path: Path, cameras: list[Camera]) -> tuple[list[float], Preview]:
    """The wait for a draft through each camera, with the model loaded; and the first request."""
    requests = [Preview("", Subject(str(path)), view_of(camera)) for camera in cameras]
    client.call(requests[0])
    return waits(client, requests), requests[0]


def compare(
    work: str, times: list[float], client: Client, request: Preview, plain: Callable[[], Picture]
) -> None:
    """Report the times beside the plain path's, and the PSNR between their pictures, on white."""
    found: list[Picture] = []
    slow = milliseconds(lambda: found.append(plain()))
    served = on_white(client.call(request).arrays["rgba"] / 255)
    report(work, times, slow, f"{psnr(float(np.square(served - found[0].over(1)).mean())):.0f} dB")


def report(work: str, times: list[float], plain_ms: float, agreement: str = "") -> None:
    median, slowest = np.percentile(times, (50, 95))
    spent = (f"{ms:,.0f} ms" for ms in (median, slowest, plain_ms))
    row(work, *spent, f"{plain_ms / median:.1f}", agreement)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def dataset(path: Path) -> Capture:
    capture = read_dataset(path)
    assert capture, f"{path} has no cameras"
    return capture


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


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
