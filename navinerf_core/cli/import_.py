"""navinerf import"""

from argparse import Namespace

from .. import limits, model_file
from ..devices import pick_device
from ..errors import InputError
from ..files import check_writable
from ..importing import import_checkpoint
from .common import progress_bar


def run(args: Namespace) -> None:
    if args.out.suffix.lower() == ".pkl":
        raise InputError(f"--out names the checkpoint {args.out}. Give a .navinerf file.")
    check_writable(args.out)
    if args.checkpoint in limits.STYLENERF_NAMES:
        print(f"{args.checkpoint} is for non-commercial use only (CC BY-NC 4.0).")
    with progress_bar() as progress:
        model = import_checkpoint(args.checkpoint, pick_device(args.device), progress)
    model_file.save(model, args.out)
    print(f"Wrote {args.out} with {len(model.sliders)} sliders. `navinerf discover` improves them.")
