"""navinerf mesh"""

from argparse import Namespace

from .. import mesh_file
from ..meshing import MeshSettings, extract
from .common import chosen_field, chosen_model, progress_bar


def run(args: Namespace) -> None:
    crop = (tuple(args.crop[:3]), tuple(args.crop[3:])) if args.crop else None
    settings = MeshSettings(
        args.resolution, args.threshold, crop, args.min_island, args.faces, args.texture
    )
    field = chosen_field(chosen_model(args, args.device), args, with_background=False)
    mesh_file.check_path(args.out, bool(args.texture))
    with progress_bar() as progress:
        mesh = extract(field, settings, progress)
    mesh_file.save(mesh, args.out)
    print(f"Wrote {len(mesh.faces):,} triangles to {args.out}")
