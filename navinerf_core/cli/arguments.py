"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import NoReturn

from .. import __version__, limits
from ..navigation import methods
from . import values

_DEFAULT = "(default: %(default)s)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="navinerf",
        description="Radiance fields: generators with sliders, and scenes from photos.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, model: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if model:
            sub.add_argument("model", metavar="MODEL", help="a .navinerf file, or heads")
        sub.add_argument("--device", default="auto", help="auto (CUDA, else CPU), cpu, cuda or mps")
        return sub

    sub = command("demo", "make a slider sheet, a turntable and a mesh through the server", False)
    sub.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help=_DEFAULT)

    sub = command("info", "describe a model")
    sub.add_argument("--json", action="store_true", help="as JSON")
    _add_sliders(sub)

    sub = command("render", "write pictures 0000.png, 0001.png, ...")
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_subject(sub)
    cameras = sub.add_mutually_exclusive_group()
    cameras.add_argument(
        "--views", type=values.count, metavar="N", help="round the model (default: 1)"
    )
    cameras.add_argument("--cameras", type=Path, metavar="transforms.json")
    sub.add_argument(
        "--size", type=values.size, metavar="WxH", help="of --views (default: 512x512)"
    )
    sub.add_argument("--no-background", action="store_true", help="cut a StyleNeRF subject out")
    _add_crop(sub)

    sub = command("mesh", "write a coloured mesh")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE.{glb,ply,obj}")
    _add_subject(sub)
    sub.add_argument(
        "--faces",
        type=int,
        metavar="N",
        help=f"at most (default: no limit, or {limits.DEFAULT_TEXTURED_FACES} if textured)",
    )
    sub.add_argument(
        "--texture",
        type=int,
        nargs="?",
        const=limits.DEFAULT_TEXTURE_PX,
        metavar="PX",
        help="unwrap it and bake a texture of this size (%(const)s), for a .glb",
    )
    sub.add_argument(
        "--resolution",
        type=int,
        default=limits.DEFAULT_MESH_RESOLUTION,
        metavar="N",
        help=f"samples along the longest side, up to {limits.MAX_MESH_RESOLUTION} {_DEFAULT}",
    )
    sub.add_argument(
        "--threshold", type=float, default=0.0, help="0 is the surface you see; more shrinks it"
    )
    _add_crop(sub)
    sub.add_argument(
        "--min-island",
        type=float,
        default=limits.DEFAULT_MIN_ISLAND,
        metavar="SHARE",
        help=f"drop pieces with less than this share of the largest one's area {_DEFAULT}",
    )

    sub = command("import", "make a model of a StyleNeRF checkpoint, without running it", False)
    sub.add_argument(
        "checkpoint",
        metavar="CHECKPOINT.pkl",
        help=f"a file; or to download (non-commercial), {', '.join(limits.STYLENERF_NAMES)}",
    )
    sub.add_argument("--out", type=Path, required=True, metavar="FILE")

    sub = command("discover", "find sliders without labels, and draw a contact sheet of each")
    sub.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a model, or a .sliders file"
    )
    sub.add_argument("--method", choices=methods.NAMES, default=methods.DEFAULT, help=_DEFAULT)
    sub.add_argument("--ablation", choices=methods.ABLATIONS, help="leave a part of the method out")
    _add_discovery(sub, limits.DEFAULT_DISCOVERY_MINUTES)
    sub.add_argument("--seed", type=values.seed, default=0, metavar="N", help=_DEFAULT)

    _add_evaluation(command("evaluate", "compare the ways to find sliders, in one table", False))

    _add_generator_training(
        command(
            "train-generator", "learn a generator and its sliders, from objects or photos", False
        )
    )

    sub = command("fit", "find the subject and the camera of a picture")
    sub.add_argument("photo", type=Path, metavar="PHOTO")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE.npz", help="for --latent")
    sub.add_argument(
        "--camera", type=Path, metavar="FILE.json", help="also write the camera, for --cameras"
    )
    sub.add_argument(
        "--minutes",
        type=values.minutes,
        default=limits.DEFAULT_FIT_MINUTES,
        metavar="M",
        help=f"at most {_DEFAULT}",
    )

    sub = command("tags", "write a tag and a calibration sheet to print", False)
    sub.add_argument(
        "--out", type=Path, default=Path("tags.pdf"), metavar="FILE.pdf", help=_DEFAULT
    )

    sub = command("poses", "find the cameras of photos, and write DIR/transforms.json", False)
    sub.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder, a video or a data set")
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_posing(sub)
    sub.add_argument(
        "--npz",
        type=values.between(8, 1600),
        nargs="?",
        const=400,
        metavar="SIDE",
        help="also write DIR/dataset.npz for the CS180 course, this many pixels long (400)",
    )

    sub = command("train-scene", "learn a scene from photos", False)
    sub.add_argument("data", type=Path, metavar="DATA", help="a folder, a video or a data set")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE")
    sub.add_argument(
        "--minutes",
        type=values.minutes,
        default=limits.DEFAULT_SCENE_MINUTES,
        metavar="M",
        help=_DEFAULT,
    )
    sub.add_argument(
        "--method",
        choices=["fast", "classic"],
        default="fast",
        help=f"classic is the original NeRF, which needs hours on a CPU {_DEFAULT}",
    )
    sub.add_argument(
        "--hold-out",
        type=values.between(2, 1000),
        metavar="N",
        help="keep the first photo and every Nth out of training, to measure by",
    )
    _add_posing(sub)

    sub = command("fit-image", "fit MLPs of several sizes to one picture, and compare them", False)
    sub.add_argument("image", type=Path, metavar="IMAGE")
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")
    sub.add_argument(
        "--widths",
        type=values.between(1, 1024),
        nargs="+",
        default=[128, 256],
        metavar="N",
        help=_DEFAULT,
    )
    sub.add_argument(
        "--frequencies",
        type=values.between(0, 30),
        nargs="+",
        default=[4, 10, 16, 25],
        metavar="L",
        help=f"of the positional encoding {_DEFAULT}",
    )
    sub.add_argument(
        "--steps", type=values.count, default=1000, metavar="N", help=f"of each fit {_DEFAULT}"
    )
    sub.add_argument(
        "--minutes", type=values.minutes, default=10.0, metavar="M", help=f"for all {_DEFAULT}"
    )
    sub.add_argument(
        "--side",
        type=values.between(8, 2048),
        default=512,
        metavar="PX",
        help=f"scale down to this {_DEFAULT}",
    )

    command("doctor", "check the installation, and tell the Blender add-on where it is", False)
    return parser


def _add_generator_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="a folder with one folder per object; or a folder or zip of unposed photos",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--minutes",
        type=values.minutes,
        metavar="M",
        help=f"in all (default: {limits.DEFAULT_FAMILY_MINUTES:g} for objects; for photos, until "
        "the pictures are shown)",
    )
    parser.add_argument("--licence", type=Path, metavar="FILE", help="a notice to store in it")
    parser.add_argument("--no-sliders", action="store_true", help="leave discovery out")
    parser.add_argument("--dry-run", action="store_true", help="only say how long it would take")
    photos = parser.add_argument_group("for unposed photos")
    photos.add_argument(
        "--preset", choices=limits.PRESETS, help="all but small need GPUs (default: small)"
    )
    photos.add_argument(
        "--from", dest="base", metavar="MODEL", help="fine-tune this StyleNeRF model or .pkl"
    )
    photos.add_argument(
        "--side", type=values.between(32, 1024), metavar="PX", help="(default: the preset's)"
    )
    photos.add_argument(
        "--pictures",
        type=values.between(1, 10**9),
        metavar="N",
        help="to show (default: the preset's)",
    )
    photos.add_argument(
        "--frechet", action="store_true", help="chart the Fréchet distance; downloads DINOv2"
    )


def _add_discovery(parser: argparse.ArgumentParser, minutes: float) -> None:
    parser.add_argument(
        "--count",
        type=values.between(1, limits.MAX_SLIDERS),
        metavar="N",
        help=f"of sliders (default: all that the model has, up to {limits.DEFAULT_SLIDER_COUNT})",
    )
    parser.add_argument(
        "--minutes", type=values.minutes, default=minutes, metavar="M", help=f"of a run {_DEFAULT}"
    )


def _add_evaluation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default="heads", metavar="MODEL", help=_DEFAULT)
    parser.add_argument(
        "--out", type=Path, default=Path("out/evaluation"), metavar="DIR", help=_DEFAULT
    )
    names = [str(method) for method in methods.EVERY]
    parser.add_argument(
        "--methods", nargs="+", choices=names, metavar="NAME", help=f"(default: {' '.join(names)})"
    )
    _add_discovery(parser, 1.0)
    parser.add_argument(
        "--seeds", type=values.between(1, 100), default=3, metavar="N", help=f"of each {_DEFAULT}"
    )
    parser.add_argument(
        "--samples",
        type=values.between(8, 10_000),
        default=150,
        metavar="N",
        help=f"in each set of pictures {_DEFAULT}",
    )
    parser.add_argument(
        "--side",
        type=values.between(28, 1024),
        default=112,
        metavar="PX",
        help=f"of those pictures {_DEFAULT}",
    )
    factors = parser.add_mutually_exclusive_group()
    factors.add_argument(
        "--truth", type=Path, metavar="DIR", help="renders with known factors, to train a probe on"
    )
    factors.add_argument("--probe", type=Path, metavar="FILE", help="one that --truth left")
    parser.add_argument(
        "--inception",
        type=Path,
        metavar="FILE.pth",
        help="FID's weights, to report FID and KID too",
    )


def _add_subject(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--seed", type=values.seed, metavar="N", help="(default: 0)")
    source.add_argument("--latent", type=Path, metavar="FILE.npz", help="arrays `ws`, and `z_bg`")
    parser.add_argument(
        "--truncation",
        type=float,
        default=limits.DEFAULT_TRUNCATION,
        help=f"of a seed: 0 is the typical subject, 1 is full variety {_DEFAULT}",
    )
    parser.add_argument(
        "--set",
        type=values.assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a slider; -1 to 1 is its useful range",
    )
    _add_sliders(parser)


def _add_sliders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sliders", type=Path, metavar="FILE.sliders", help="a set to use in place of the model's"
    )


def _add_crop(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--crop",
        type=float,
        nargs=6,
        metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="lowest and highest corner, in the model's space (Z up)",
    )


def _add_posing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", type=Path, metavar="DIR", help="photos of a sheet of tags")
    parser.add_argument(
        "--tag-size",
        type=float,
        metavar="METRES",
        help=f"the side of the tag's black square (default: {limits.DEFAULT_TAG_SIZE_M})",
    )
    parser.add_argument(
        "--tags-only", action="store_true", help="match no features: quick, but less exact"
    )
