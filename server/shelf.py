"""The models that the server has at hand: those last used, and one that is being trained."""

import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from navinerf_core import model_file
from navinerf_core.models import Model
from navinerf_core.scenes.scene import Scene

_MODELS_KEPT = 8


class Shelf:
    def __init__(self, device: torch.device) -> None:
        self._device, self._loading = device, threading.Lock()
        self._loaded: dict[Path, tuple[object, Model | Scene]] = {}  # the last used comes last
        self._live: dict[Path, Scene] = {}

    def get(self, name: str) -> Model | Scene:
        """A file is read again if it has changed."""
        if live := self._live.get(Path(name)):
            return live
        path = model_file.locate(name)
        status = path.stat()
        stamp = (status.st_mtime_ns, status.st_size, status.st_ino)
        with self._loading:
            entry = self._loaded.pop(path, None)
            if entry and entry[0] == stamp:
                self._loaded[path] = entry
                return entry[1]
            self._loaded[path] = entry = (stamp, model_file.load(path, self._device))
            if len(self._loaded) > _MODELS_KEPT:
                del self._loaded[next(iter(self._loaded))]
            _give_back_memory()
        return entry[1]

    def clear(self) -> None:
        with self._loading:
            self._loaded.clear()
        gc.collect()
        _give_back_memory()
        if self._device.type != "cpu":
            torch.get_device_module(self._device).empty_cache()

    @contextmanager
    def training(self, path: Path) -> Iterator[Callable[[Scene], None]]:
        """Yields a function that offers a scene in place of the file, until the block ends."""
        try:
            yield partial(self._live.__setitem__, path)
        finally:
            self._live.pop(path, None)


def _give_back_memory() -> None:
    """glibc keeps the holes that dropped models leave in its heap, until it is asked."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
