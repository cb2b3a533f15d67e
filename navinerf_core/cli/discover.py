"""navinerf discover"""

from argparse import Namespace
from dataclasses import replace

import torch

from .. import model_file
from ..devices import pick_device
from ..files import check_writable
from ..navigation.discovery import discover, save_contact_sheets
from ..progress import portion
from .common import progress_bar


def run(args: Namespace) -> None:
    model = model_file.load_generator(args.model, pick_device(args.device))
    check_writable(args.out)
    sheets = args.out.with_name(f"{args.out.stem}_sheets")
    torch.manual_seed(args.seed)
    with progress_bar() as progress:
        sliders = discover(model.generator, args.count, args.minutes, portion(progress, 0, 0.85))
        model = replace(model, sliders=sliders)
        model_file.save(model, args.out)
        save_contact_sheets(model, sheets, portion(progress, 0.85, 1))
    print(f"Wrote {len(sliders)} sliders to {args.out}, and their contact sheets to {sheets}")
