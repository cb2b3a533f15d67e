"""One discovery in a process of its own, so that its time and memory are its own too."""

import multiprocessing
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
import torch

from .. import model_file, slider_file
from ..errors import InputError
from ..navigation.discovery import discover
from ..navigation.methods import Method
from ..progress import Progress, silent
from ..runs import checkpoint_for


@dataclass(frozen=True)
class Trial:
    model: str
    method: Method
    count: int | None
    minutes: float
    seed: int
    device: torch.device

    def run(self, out: Path, progress: Progress) -> dict[str, float]:
        """Writes the sliders to `out`. Returns the seconds, and the most GB that were resident."""
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=self._in_child, args=(out, sender), daemon=True)
        child.start()
        sender.close()
        began, peak = time.monotonic(), 0
        try:
            while not receiver.poll(0.02):
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, psutil.Process(child.pid).memory_info().rss)
                progress(
                    min(1, (time.monotonic() - began) / (60 * self.minutes)),
                    f"{self.method}, seed {self.seed}",
                )
            costs = receiver.recv()
        except EOFError as error:
            raise InputError(f"Discovery by {self.method} ended with no result.") from error
        finally:
            child.kill()
            child.join()
        if isinstance(costs, Exception):
            raise costs
        return dict(costs, memory=peak / 1e9)

    def _in_child(self, out: Path, sender: Connection) -> None:
        checkpoint = checkpoint_for(out)
        checkpoint.unlink(missing_ok=True)  # a resumed run would be timed wrongly
        try:
            model, began = model_file.load_generator(self.model, self.device), time.monotonic()
            settings = (self.method, self.count, self.minutes, self.seed)
            sliders = discover(model, *settings, checkpoint, silent)
            costs = {"seconds": time.monotonic() - began}
            if self.device.type == "cuda":
                costs["gpu_memory"] = torch.cuda.max_memory_allocated(self.device) / 1e9
            slider_file.save(replace(model, sliders=sliders), out)
            checkpoint.unlink(missing_ok=True)
            sender.send(costs)
        except (InputError, OSError) as error:
            sender.send(error)
