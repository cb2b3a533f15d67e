"""An optimisation that lasts a set time, and goes on from a checkpoint after it is stopped."""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from . import team
from .errors import InputError
from .files import atomic, clear_drafts

_CHECKPOINT_EVERY_S = 45
_SAVING_SHARE = 0.05  # of the time, at most
_ADVICE = "Move it away to start afresh."

State = dict[str, Any]


def checkpoint_for(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def files_of(model: Path) -> Path:
    """The folder for what training leaves beside a model."""
    return model.with_name(f"{model.stem}_files")


class Run:
    """In a team, the leader's clock and checkpoint count for all."""

    def __init__(self, checkpoint: Path, fingerprint: str) -> None:
        """`fingerprint` stands for the data, so that a run on other data is not resumed."""
        self._path, self._fingerprint = checkpoint, fingerprint
        self.seconds = 0.0

    def resume(self) -> State | None:
        """The trainer's state, if there is a checkpoint. The time that it holds counts as spent."""
        saved = team.agreed(self._read() if team.leads() else None)
        if saved is None:
            return None
        if not isinstance(saved, dict) or saved.get("fingerprint") != self._fingerprint:
            raise InputError(f"{self._path} is from a run on other data or settings. {_ADVICE}")
        self.seconds = saved["seconds"]
        return dict(saved["trainer"])

    @contextmanager
    def timed(
        self, minutes: float, state: Callable[[], State], saved: Callable[[], None] = lambda: None
    ) -> Iterator[Iterator[float]]:
        """The fraction of the time that is spent, before each step until all is.

        `state` is saved now and then and however the block ends, and `saved` is called after.
        """
        began = time.monotonic() - self.seconds

        def save() -> None:
            self.seconds = time.monotonic() - began
            if not team.leads():
                return
            whole = {"fingerprint": self._fingerprint, "seconds": self.seconds, "trainer": state()}
            with atomic(self._path) as draft, draft.open("wb") as file:
                try:
                    torch.save(whole, file)
                except RuntimeError as error:  # which PyTorch raises on top of a full disk's error
                    raise error.__context__ or error from None
            saved()

        def fractions() -> Iterator[float]:
            due = self.seconds + _CHECKPOINT_EVERY_S
            while (spent := team.agreed(time.monotonic() - began)) < 60 * minutes:
                self.seconds = spent
                yield spent / (60 * minutes)
                if spent > due:
                    save()
                    took = time.monotonic() - began - self.seconds
                    due = self.seconds + max(_CHECKPOINT_EVERY_S, took / _SAVING_SHARE)

        try:
            yield fractions()
        finally:
            save()

    def _read(self) -> Any:
        clear_drafts(self._path)
        if not self._path.exists():
            return None
        try:
            return torch.load(self._path, "cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{self._path} is not a checkpoint. {_ADVICE}") from error
