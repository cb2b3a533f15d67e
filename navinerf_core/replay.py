"""Repeats a function of tensors as one captured CUDA graph, in place of hundreds of launches."""

import logging
import threading
from collections.abc import Callable

import torch
from torch import Tensor

_TOLERANCE = 0.01  # the root mean square of the difference, as a share of the result's: 40 dB

_log = logging.getLogger(__name__)


class Replay:
    """For inputs of the same shapes each time. Off a GPU, it only calls the function.

    The first replay is compared with a plain call, which is used from then on if they differ.
    """

    def __init__(self, function: Callable[..., tuple[Tensor, ...]], half: bool = False) -> None:
        self._function, self._half, self._lock = function, half, threading.Lock()
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: tuple[Tensor, ...] = ()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        with self._lock, torch.cuda.device(inputs[0].device):
            if not self._inputs:
                self._inputs = tuple(each.clone() for each in inputs)
                try:
                    self._graph = self._captured()
                except RuntimeError as error:
                    _log.warning("Using the slower plain path, as a graph failed: %s", error)
            if self._graph is None:
                return self._function(*inputs)
            for held, given in zip(self._inputs, inputs, strict=True):
                held.copy_(given)
            self._graph.replay()
            return tuple(each.clone() for each in self._outputs)

    def _captured(self) -> torch.cuda.CUDAGraph:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        expected = self._function(*self._inputs)
        with torch.autocast("cuda", torch.half, self._half, cache_enabled=False):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._function(*self._inputs)  # libraries set themselves up, outside the graph
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = tuple(each.float() for each in self._function(*self._inputs))
        graph.replay()
        for found, wanted in zip(self._outputs, expected, strict=True):
            if not (found - wanted).norm() <= _TOLERANCE * wanted.norm():
                raise RuntimeError("its result differs from the plain one")
        return graph
