"""A whole training run: reading the family, a timed and resumable optimisation, the mapping."""

import hashlib
from pathlib import Path

import torch

from ...progress import Progress, portion, silent
from ...runs import Run
from .generator import CompactGenerator
from .mapping import Mapping
from .network import Architecture
from .samples import architecture_for, collect
from .trainer import Trainer
from .views import object_folders


def train(
    data: Path, minutes: float, checkpoint: Path, device: torch.device, progress: Progress = silent
) -> CompactGenerator:
    """Train for `minutes` in all, counting the time that `checkpoint` already holds, if any."""
    folders = object_folders(data)
    run = Run(checkpoint, _fingerprint(folders))
    if saved := run.resume():
        architecture = Architecture.model_validate(saved["architecture"])
    else:
        architecture = architecture_for(folders, portion(progress, 0, 0.02))
    pools = collect(folders, architecture, portion(progress, 0.02, 0.05))
    torch.manual_seed(0)
    trainer = Trainer(architecture, pools, device)
    if saved:
        trainer.load_state_dict(saved)
    else:
        trainer.step(0)  # compiles the kernels, off the clock

    with run.timed(minutes, trainer.state_dict) as fractions:
        for done in fractions:
            trainer.step(done)
            if trainer.steps % 10 == 0:
                error = float(trainer.objective.colour_error)
                progress(0.05 + 0.94 * done, f"Step {trainer.steps}, colour error {error:.4f}")
    progress(0.99, "Fitting the mapping network")
    mapping = Mapping.fitted(trainer.codes.values.cpu())
    return CompactGenerator(trainer.synthesis, mapping).to(device)


def _fingerprint(folders: list[Path]) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        digest.update((folder / "transforms.json").read_bytes())
        digest.update(repr(sorted(file.stat().st_size for file in folder.iterdir())).encode())
    return digest.hexdigest()
