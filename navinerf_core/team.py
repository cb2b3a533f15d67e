"""Work that the processes of one `torchrun` share. A process on its own is a team of one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from .errors import InputError

T = TypeVar("T")


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Meet the other processes, if there are any. Yields this one's own device."""
    if not distributed.is_torchelastic_launched():
        yield device
        return
    on_gpu = device.type == "cuda"
    if on_gpu:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if on_gpu and distributed.is_nccl_available() else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if _together() else 1


def rank() -> int:
    return distributed.get_rank() if _together() else 0


def leads() -> bool:
    """Whether this is the one process that keeps the time, writes files and reports."""
    return rank() == 0


def share(parts: int) -> range:
    """Which of a batch's parts are this process's."""
    if parts % size():
        raise InputError(
            f"A batch has {parts} parts, which {size()} processes cannot share evenly. "
            f"Start a number of them that divides {parts}."
        )
    return range(rank(), parts, size())


def agreed(value: T) -> T:
    """The leader's value."""
    values = [value]
    if _together():
        distributed.broadcast_object_list(values)
    return values[0]


def gathered(value: T) -> list[T]:
    """Every process's value, in order."""
    values = [value] * size()
    if _together():
        distributed.all_gather_object(values, value)
    return values


def seed_part(*numbers: int) -> None:
    """Give a part of a batch its own random numbers, the same whichever process draws them."""
    torch.default_generator.manual_seed(hash(numbers) % (1 << 32))


class Gradients:
    """Sums gradients over the parts of a batch, and averages them over the team, with DDP."""

    def __init__(self, network: nn.Module) -> None:
        self._network: nn.Module = _Losses(network)
        if _together():
            self._network = DistributedDataParallel(
                self._network, broadcast_buffers=False, find_unused_parameters=True
            )

    def add(self, loss: Callable[[], Tensor], last: bool) -> None:
        """After the `last` part, every process holds the same gradients."""
        network = self._network
        waits = isinstance(network, DistributedDataParallel) and not last
        with network.no_sync() if waits else nullcontext():  # type: ignore[operator]
            network(loss).backward()

    def of_mean(self, loss: Callable[[int], Tensor], parts: Sequence[int]) -> None:
        """For the mean of `loss` over all processes' `parts`."""
        for part in parts:
            self.add(lambda: loss(part) / len(parts), part == parts[-1])  # noqa: B023


class _Losses(nn.Module):
    """DDP watches one `forward`, and a loss may call its network several times."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


def _together() -> bool:
    return distributed.is_available() and distributed.is_initialized()
