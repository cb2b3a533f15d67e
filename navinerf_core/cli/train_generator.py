"""navinerf train-generator"""

from argparse import Namespace
from pathlib import Path

import torch

from .. import limits, model_file, team
from ..adversarial.training import Plan
from ..devices import pick_device
from ..errors import InputError
from ..generator_training import Order, train_generator
from ..importing import import_checkpoint
from ..models import Model
from ..progress import Progress
from ..runs import checkpoint_for, files_of
from .common import progress_bar, tell


def run(args: Namespace) -> None:
    try:
        licence = args.licence.read_text(encoding="utf-8-sig") if args.licence else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{args.licence} is not UTF-8 text. Save it as that.") from error
    with team.joined(pick_device(args.device)) as device, progress_bar() as progress:
        if checkpoint_for(args.out).exists():
            tell(f"Resuming from {checkpoint_for(args.out)}")
        base = _base(args.base, device, progress) if args.base else None
        plan = Plan(args.preset, args.side, args.pictures, args.minutes, base)
        order = Order(
            args.data, args.out, plan, licence, not args.no_sliders, args.frechet, args.dry_run
        )
        if model := train_generator(order, device, progress, tell):
            tell(
                f"Wrote {args.out} with {len(model.sliders)} sliders, and its sample sheets and "
                f"curves to {files_of(args.out)}"
            )


def _base(name: str, device: torch.device, progress: Progress) -> Model:
    if name in limits.STYLENERF_NAMES or Path(name).suffix.lower() == ".pkl":
        return import_checkpoint(name, device, progress)
    return model_file.load_generator(name, device)
