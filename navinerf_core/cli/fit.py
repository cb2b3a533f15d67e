"""navinerf fit"""

from argparse import Namespace

from .. import latent_file, model_file
from ..devices import pick_device
from ..errors import InputError
from ..files import check_writable
from ..fitting.picture import fit
from ..transforms_json import write_frames
from .common import progress_bar


def run(args: Namespace) -> None:
    for path, suffix in ((args.out, ".npz"), (args.camera, ".json")):
        if path and path.suffix.lower() != suffix:
            raise InputError(f"The name of {path} must end in {suffix}.")
        if path:
            check_writable(path)
    model = model_file.load_generator(args.model, pick_device(args.device))
    with progress_bar() as progress:
        found = fit(model.generator, args.photo, args.minutes, progress)
    latent_file.save(args.out, found.styles, found.background, found.camera)
    if args.camera:
        write_frames(args.camera, [(found.camera, {})])
    print(f"Wrote {args.out}, for --latent. It matches the picture to {found.psnr_db:.1f} dB.")
