"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import NoReturn

from .. import __version__, limits
from . import values

_DEFAULT = "(default: %(default)s)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="navinerf", description="3D generators with discovered sliders.")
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

    sub = command("mesh", "write a coloured mesh")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE.{glb,ply,obj}")
    _add_subject(sub)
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
    sub.add_argument(
        "--crop",
        type=float,
        nargs=6,
        metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="lowest and highest corner, in the model's space (Z up)",
    )
    sub.add_argument(
        "--min-island",
        type=float,
        default=limits.DEFAULT_MIN_ISLAND,
        metavar="SHARE",
        help=f"drop pieces with less than this share of the largest one's area {_DEFAULT}",
    )

    sub = command("discover", "find sliders without labels, and draw a contact sheet of each")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE")
    sub.add_argument(
        "--count", type=values.count, metavar="N", help="keep the strongest (default: all)"
    )
    sub.add_argument("--method", choices=["navinerf"], default="navinerf")
    sub.add_argument("--minutes", type=values.minutes, default=3.0, metavar="M", help=_DEFAULT)
    sub.add_argument("--seed", type=values.seed, default=0, metavar="N", help=_DEFAULT)

    sub = command("train-generator", "learn a generator from views of a family of objects", False)
    sub.add_argument("data", type=Path, metavar="DATA", help="a folder with one folder per object")
    sub.add_argument("--out", type=Path, required=True, metavar="FILE")
    sub.add_argument("--minutes", type=values.minutes, default=10.0, metavar="M", help=_DEFAULT)
    sub.add_argument("--licence", type=Path, metavar="FILE", help="a notice to store in the model")

    command("doctor", "check the installation, and tell the Blender add-on where it is", False)
    return parser


def _add_subject(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--seed", type=values.seed, metavar="N", help="(default: 0)")
    source.add_argument("--latent", type=Path, metavar="FILE.npz", help="styles, as an array `ws`")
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
