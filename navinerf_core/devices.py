"""Which processor does the work, and in which precision."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

import torch

from .errors import InputError
from .progress import Progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

CPU_THREADS = torch.get_num_threads()  # the physical cores, or OMP_NUM_THREADS

_helpers = ThreadPoolExecutor(2 * CPU_THREADS, "kernel")  # for a job and a preview at once


def across_cores(kernel: Callable[..., None], tensors: Sequence[torch.Tensor], rows: int) -> None:
    """Call `kernel` on every `rows` rows of `tensors`, as arrays. A free core takes the next.

    Tensors that the kernel writes to must be contiguous.
    """
    arrays = [tensor.contiguous().numpy() for tensor in tensors]
    firsts = range(0, len(arrays[0]), rows)
    in_turns(lambda first: kernel(*(array[first : first + rows] for array in arrays)), firsts)


def idle() -> None:
    """No work."""


def in_turns(
    work: Callable[[_Item], _Result], items: Sequence[_Item], meanwhile: Callable[[], object] = idle
) -> list[_Result]:
    """For short work that lets go of the GIL. The caller's thread joins in after `meanwhile`."""
    waiting, results = SimpleQueue[int | None](), dict[int, _Result]()
    cores = max(1, min(CPU_THREADS, len(items)))
    for turn in (*range(len(items)), *[None] * cores):
        waiting.put(turn)

    def serve() -> None:
        for turn in iter(waiting.get, None):
            results[turn] = work(items[turn])

    jobs = [_helpers.submit(serve) for _ in range(cores - 1)]
    meanwhile()
    serve()
    for job in jobs:
        job.result()
    return [results[turn] for turn in range(len(items))]


def in_threads(
    work: Callable[[_Item], _Result], items: Sequence[_Item], progress: Progress, stage: str
) -> Iterator[_Result]:
    """In order. What has not begun is dropped if the caller, or `progress`, stops."""
    workers = ThreadPoolExecutor(CPU_THREADS)
    try:
        for index, result in enumerate(workers.map(work, items)):
            progress(index / len(items), stage)
            yield result
    finally:
        workers.shutdown(cancel_futures=True)


def use_all_cores() -> None:
    """For a new thread, which would keep whatever another thread had last asked PyTorch for."""
    torch.get_num_threads()  # takes that over, once
    torch.set_num_threads(CPU_THREADS)


@contextmanager
def cores_left_to_kernels() -> Iterator[None]:
    """Run PyTorch on one thread. Its others spin when idle, which halves a CPU kernel's speed."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA when present, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {name!r} cannot be used. Try cpu, or run `navinerf doctor`."
        ) from error
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = features.get("avx512_bf16") or features.get("amx_bf16")
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
