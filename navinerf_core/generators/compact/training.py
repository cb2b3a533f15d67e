"""A whole training run: reading the family, a timed and resumable optimisation, the mapping."""

import hashlib
import pickle
import time
from pathlib import Path
from typing import Any

import torch

from ...errors import InputError
from ...files import atomic
from ...progress import Progress, portion, silent
from .generator import CompactGenerator
from .mapping import Mapping
from .network import Architecture
from .samples import architecture_for, collect
from .trainer import Trainer
from .views import object_folders

_CHECKPOINT_EVERY_S = 60


def train(
    data: Path, minutes: float, checkpoint: Path, device: torch.device, progress: Progress = silent
) -> CompactGenerator:
    """Train for `minutes` in all, counting the time that `checkpoint` already holds, if any."""
    folders = object_folders(data)
    fingerprint = _fingerprint(folders)
    saved = _read_checkpoint(checkpoint, fingerprint) if checkpoint.exists() else None
    if saved:
        architecture = Architecture.model_validate(saved["trainer"]["architecture"])
    else:
        architecture = architecture_for(folders, portion(progress, 0, 0.02))
    pools = collect(folders, architecture, portion(progress, 0.02, 0.05))
    torch.manual_seed(0)
    trainer = Trainer(architecture, pools, device)
    if saved:
        trainer.load_state_dict(saved["trainer"])
    else:
        trainer.step(0)  # compiles the kernels, off the clock

    def save() -> None:
        state = {
            "fingerprint": fingerprint,
            "seconds": time.monotonic() - began,
            "trainer": trainer.state_dict(),
        }
        with atomic(checkpoint) as draft:
            torch.save(state, draft)

    saved_at = time.monotonic()
    began = saved_at - (saved["seconds"] if saved else 0)
    try:
        while (done := (time.monotonic() - began) / (60 * minutes)) < 1:
            trainer.step(done)
            if trainer.steps % 10 == 0:
                error = float(trainer.objective.colour_error)
                progress(0.05 + 0.94 * done, f"Step {trainer.steps}, colour error {error:.4f}")
            if time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
                save()
                saved_at = time.monotonic()
    finally:
        save()
    progress(0.99, "Fitting the mapping network")
    mapping = Mapping.fitted(trainer.codes.values.cpu())
    return CompactGenerator(trainer.synthesis, mapping).to(device)


def _fingerprint(folders: list[Path]) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        digest.update((folder / "transforms.json").read_bytes())
        digest.update(repr(sorted(file.stat().st_size for file in folder.iterdir())).encode())
    return digest.hexdigest()


def _read_checkpoint(path: Path, fingerprint: str) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a checkpoint. Move it away to start afresh.") from error
    if saved.get("fingerprint") != fingerprint:
        raise InputError(f"{path} is from a run on other data. Move it away to start afresh.")
    return saved
