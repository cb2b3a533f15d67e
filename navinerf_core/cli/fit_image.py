"""navinerf fit-image"""

from argparse import Namespace
from itertools import product

import numpy as np
import torch

from .. import plots
from ..cameras import shrunk
from ..devices import pick_device
from ..files import check_writable, write_text
from ..image_fit import fit_image
from ..metrics import on_white
from ..photos import Photo
from ..progress import portion
from .common import progress_bar


def run(args: Namespace) -> None:
    photo = Photo(str(args.image), args.image)
    colours = on_white(photo.read(shrunk(photo.size(), args.side)) / 255)
    picture = torch.tensor(colours, dtype=torch.float32, device=pick_device(args.device))
    check_writable(args.out / "table.md")
    widths, bands = sorted(set(args.widths)), sorted(set(args.frequencies))
    shapes, fits = list(product(widths, bands)), {}
    with progress_bar() as progress:
        for index, shape in enumerate(shapes):
            part = portion(progress, index / len(shapes), (index + 1) / len(shapes))
            fits[shape] = fit_image(picture, *shape, args.steps, args.minutes / len(shapes), part)

    names = {shape: "width {}, L = {}".format(*shape) for shape in shapes}
    ends = [
        (f"{names[s]}: {fit.psnr:.1f} dB", fit.snapshots[len(fit.errors)])
        for s, fit in fits.items()
    ]
    plots.save_pictures(ends, len(bands), args.out / "grid.png")
    best = max(fits.values(), key=lambda fit: fit.psnr)
    stages = [(f"step {step}", snapshot) for step, snapshot in best.snapshots.items()]
    plots.save_pictures([*stages, ("the picture", colours)], 3, args.out / "progress.png")
    curves = {
        names[s]: np.column_stack([np.arange(len(f.errors)), f.errors]) for s, f in fits.items()
    }
    plots.save_curves(curves, "steps", args.out / "curves.png")

    rows = [["PSNR (dB)", *(f"L = {count}" for count in bands)], ["---"] * (1 + len(bands))]
    rows += [[f"width {w}", *(f"{fits[w, count].psnr:.2f}" for count in bands)] for w in widths]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    if (fewest := min(len(fit.errors) for fit in fits.values())) < args.steps:
        table += f"\nTime ran out: one fit had only {fewest} of {args.steps} steps.\n"
    write_text(args.out / "table.md", table)
    print(f"{table}Wrote the table, grid.png, progress.png and curves.png to {args.out}")
