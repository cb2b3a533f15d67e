"""The options of batch_render.py, from its command line and from a job file. Needs no bpy."""

import argparse
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from navinerf_core import limits
from navinerf_core.cli import values

MAX_LISTED = 100_000  # of frames, and of variants
MAX_JOB_BYTES = 1 << 20

_EITHER_OR = (("views", "camera", "selected_cameras"), ("frames", "animation"), ("seed", "seeds"))
_PATHS = ("out", "mesh", "model")


@dataclass(frozen=True)
class Variant:
    """One seed, with one value of each sweep."""

    folder: str  # empty if there are neither seeds nor sweeps
    seed: int | None
    sliders: dict[str, float]


def parse(argv: list[str], description: str | None = None) -> argparse.Namespace:
    """An option on the command line takes the place of the job file's, and of its alternatives."""
    parser = _parser(description)
    args = parser.parse_args(argv)
    if args.job:
        given = {name for name, value in vars(args).items() if value is not None}
        given |= {name for group in _EITHER_OR if given & set(group) for name in group}
        try:
            filed = parser.parse_args(list(_words(args.job, set(vars(args)) - {"job"})))
        except (OSError, ValueError, RecursionError) as error:
            parser.error(f"the job file {args.job}: {error}")
        vars(args).update({k: v for k, v in vars(filed).items() if k not in given})
    if not (args.out or args.check_bake):
        parser.error("the following arguments are required: --out")
    names = [name for name, _ in args.sweep or ()]
    if len(set(names)) < len(names):
        parser.error("a slider can have one --sweep")
    count = len(args.seeds or [0]) * math.prod(len(stops) for _, stops in args.sweep or ())
    if count > MAX_LISTED:
        parser.error(f"the seeds and sweeps make {count:,} variants; the limit is {MAX_LISTED:,}")
    if args.mesh and (args.seeds or args.sweep):
        parser.error("--mesh writes one file, so it takes neither --seeds nor --sweep")
    return args


def variants(args: argparse.Namespace) -> list[Variant]:
    sweeps = [[(name, value) for value in stops] for name, stops in args.sweep or ()]
    found = []
    for seed, *swept in product(args.seeds or [args.seed], *sweeps):
        labels = [f"seed={seed}"] * bool(args.seeds) + [f"{n}={v:g}" for n, v in swept]
        found.append(Variant(",".join(labels), seed, dict([*(args.set or ()), *swept])))
    return found


def _parser(description: str | None) -> argparse.ArgumentParser:
    """Whatever is not given is None."""
    parser = argparse.ArgumentParser(
        "batch_render.py", None, description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    flag: Any = {"action": "store_true", "default": None}
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR")
    add("--job", type=Path, metavar="FILE.json", help="holds any of the other options")
    add("--model", help="heads or a .navinerf file: added, unless the scene already shows it")
    add("--truncation", type=float)
    add("--background", action=argparse.BooleanOptionalAction, help="of a StyleNeRF model")
    add("--set", type=values.assignment, action="append", metavar="NAME=VALUE")
    add("--sweep", type=_sweep, action="append", metavar="NAME=FROM:TO:COUNT")
    add("--size", type=values.size, metavar="WxH", help="default: the file's, or 512x512")
    add("--step", type=values.count, metavar="N", help="every Nth frame")
    add("--part", type=_part, metavar="K/N", help="only the Kth of N equal shares of the pictures")
    add("--transforms", **flag, help="also write the cameras, as transforms.json")
    add("--mesh", type=Path, metavar="FILE.{glb,ply,obj}", help="also write the object's mesh")
    add("--check-bake", **flag, help="render nothing, and fail if the file's bake is stale")
    add("--python", help="the interpreter that has the server")
    add("--device", help="for a server that this script starts")
    cameras, frames, seeds = (parser.add_mutually_exclusive_group().add_argument for _ in range(3))
    cameras("--views", type=values.count, metavar="N", help="an orbit (default with no file: 8)")
    cameras("--camera", action="append", metavar="NAME", help="default: the scene's camera")
    cameras("--selected-cameras", **flag)
    frames("--frames", type=_frames, metavar="LIST", help="as 1-48,60 (default: the current one)")
    frames("--animation", **flag, help="the scene's frame range")
    seeds("--seed", type=values.seed, metavar="N")
    seeds("--seeds", type=_seeds, metavar="LIST", help="as 0-9,42: a folder for each")
    return parser


def _words(path: Path, known: set[str]) -> Iterator[str]:
    """A job file as a command line."""
    if path.stat().st_size > MAX_JOB_BYTES:
        raise ValueError(f"it is over the limit of {MAX_JOB_BYTES >> 20} MB")
    job = json.loads(
        path.read_bytes(),
        object_pairs_hook=_without_doubles,
        parse_float=lambda text: text.removesuffix(".0"),
    )
    if not isinstance(job, dict):
        raise ValueError('it must be an object, such as {"frames": "1-48"}')
    for key, value in job.items():
        name = key.lstrip("-").replace("-", "_")
        option = f"--{name.replace('_', '-')}"
        if name not in known:
            raise ValueError(f"there is no option {key!r}")
        if value is True or (value is False and name == "background"):
            yield option if value else "--no-background"
        elif isinstance(value, dict):
            yield from (f"{option}={inner}={item}" for inner, item in value.items())
        elif isinstance(value, list) and name in ("camera", "set", "sweep"):
            yield from (f"{option}={item}" for item in value)
        elif isinstance(value, list):
            yield f"{option}={('x' if name == 'size' else ',').join(map(str, value))}"
        elif value is not False and value not in (None, ""):
            is_path = name in _PATHS and (name, value) != ("model", "heads")
            yield f"{option}={path.parent / Path(str(value)).expanduser() if is_path else value}"


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} is given twice")
        found[key] = value
    return found


def _ranges(text: str, most: int) -> list[range]:
    found = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,10})\s*(?:(?:-|\.\.)\s*(\d{1,10})\s*)?", part)
        if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise argparse.ArgumentTypeError(f"{text!r} is not like 12, 1-48 or 1-48,60")
        found.append(numbers)
    if max(r[-1] for r in found) > most or sum(map(len, found)) > MAX_LISTED:
        raise argparse.ArgumentTypeError(f"up to {MAX_LISTED:,} numbers can be given, up to {most}")
    return found


def _frames(text: str) -> list[range]:
    return _ranges(text, 1_048_574)


def _seeds(text: str) -> list[int]:
    return sorted({seed for seeds in _ranges(text, limits.MAX_SEED) for seed in seeds})


def _sweep(text: str) -> tuple[str, list[float]]:
    name, _, numbers = text.rpartition("=")
    try:
        first, last, count = numbers.split(":")
        low, high, steps = float(first), float(last), values.count(count) - 1
        if name.strip() and steps and all(abs(end) <= limits.MAX_SLIDER for end in (low, high)):
            stops = (round(low + (high - low) * n / steps, 4) + 0.0 for n in range(steps + 1))
            return name.strip(), list(dict.fromkeys(stops))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not like smile=-1:1:5, with ends within {limits.MAX_SLIDER} of 0"
    )


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1/4 or 4/4")
    return int(match[1]), int(match[2])
