"""navinerf train-generator"""

from argparse import Namespace

from .. import model_file
from ..devices import pick_device
from ..errors import InputError
from ..files import check_writable
from ..generators.compact.training import train
from ..models import Model
from ..runs import checkpoint_for
from .common import progress_bar


def run(args: Namespace) -> None:
    device = pick_device(args.device)
    try:
        licence = args.licence.read_text(encoding="utf-8-sig") if args.licence else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{args.licence} is not UTF-8 text. Save it as that.") from error
    check_writable(args.out)
    checkpoint = checkpoint_for(args.out)
    if checkpoint.exists():
        print(f"Resuming from {checkpoint}")
    with progress_bar() as progress:
        generator = train(args.data, args.minutes, checkpoint, device, progress)
    model_file.save(Model(generator, licence=licence), args.out)
    checkpoint.unlink()
    print(f"Wrote {args.out}. `navinerf discover` gives it sliders.")
