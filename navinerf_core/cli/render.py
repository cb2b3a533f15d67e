"""navinerf render"""

import sys
from argparse import Namespace

from ..errors import InputError
from ..fields import Cropped
from ..files import check_writable
from ..progress import portion
from ..rendering import render
from ..scenes.scene import Scene
from ..scenes.tour import tour
from ..transforms_json import read_frames
from .common import chosen_field, chosen_model, progress_bar


def run(args: Namespace) -> None:
    if args.cameras and args.size:
        raise InputError("--size goes with --views; --cameras takes the size from its file.")
    model = chosen_model(args, args.device)
    field = chosen_field(model, args, not args.no_background)
    views, size = args.views or 1, args.size or (512, 512)
    if args.cameras:
        cameras = [frame.camera for frame in read_frames(args.cameras)]
    elif isinstance(model, Scene):
        cameras = tour(model.cameras, model.layout.centre, views, size)
    else:
        cameras = [model.generator.camera(t, size) for t in model.generator.viewing.turns(views)]
    if args.crop:
        field = Cropped(field, (args.crop[:3], args.crop[3:]))
    check_writable(args.out / "0000.png")
    with progress_bar() as progress:
        for index, camera in enumerate(cameras):
            if caution := field.caution(camera):
                print(f"{index:04d}.png: {caution}", file=sys.stderr)
            part = portion(progress, index / len(cameras), (index + 1) / len(cameras))
            render(field, camera, progress=part).save(args.out / f"{index:04d}.png")
    print(f"Wrote {len(cameras)} picture{'s' * (len(cameras) > 1)} to {args.out}")
