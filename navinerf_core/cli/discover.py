"""navinerf discover"""

from argparse import Namespace
from dataclasses import replace

from .. import model_file, slider_file, team
from ..devices import pick_device
from ..files import check_writable
from ..navigation.discovery import discover
from ..navigation.methods import Method
from ..navigation.sheets import save_contact_sheets
from ..progress import portion
from ..runs import checkpoint_for
from .common import progress_bar, tell


def run(args: Namespace) -> None:
    method = Method(args.method, args.ablation)
    checkpoint, sheets = checkpoint_for(args.out), args.out.with_name(f"{args.out.stem}_sheets")
    with team.joined(pick_device(args.device)) as device, progress_bar() as progress:
        model = model_file.load_generator(args.model, device)
        check_writable(args.out)
        if checkpoint.exists():
            tell(f"Resuming from {checkpoint}")
        searching = portion(progress, 0, 0.85)
        sliders = discover(
            model, method, args.count, args.minutes, args.seed, checkpoint, searching
        )
        if not team.leads():
            return
        model = replace(model, sliders=sliders)
        (slider_file if args.out.suffix == slider_file.SUFFIX else model_file).save(model, args.out)
        checkpoint.unlink(missing_ok=True)
        save_contact_sheets(model, sheets, portion(progress, 0.85, 1))
    print(f"Wrote {len(sliders)} sliders to {args.out}, and their contact sheets to {sheets}")
