"""Prints the figures of docs/figures.md. Run it on a quiet machine.

    python -m scripts.benchmark [PART...] [--data DIR]

With no part, it runs heads, stylenerf, soak and, given the data, scenes: some 8 minutes.
scale and assets take about as long each, and captures 40 minutes.
"""

import argparse
import tempfile
from pathlib import Path

import torch

from navinerf_core.acceleration import described
from navinerf_core.devices import pick_device

from . import assets, captures, heads, scale, scenes, soak, stylenerf
from .measuring import Bench

_PARTS = {
    m.__name__.rpartition(".")[2]: m
    for m in (heads, stylenerf, soak, scenes, scale, assets, captures)
}
_NEED_DATA = ("scenes", "scale", "captures")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m scripts.benchmark",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument("--data", type=Path, metavar="DIR", help="the photo sets")
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="a new folder, to keep the results"
    )
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seed", type=int, default=0, help="of the subject of assets")
    parser.add_argument("--only", nargs="+", choices=captures.CASES, help="of the captures")
    args = parser.parse_args()
    parts = args.parts or ["heads", "stylenerf", "soak", *["scenes"] * bool(args.data)]
    for part in parts:
        if part not in _PARTS or (part in _NEED_DATA and not args.data):
            parser.error(f"{part} needs --data" if part in _PARTS else f"there is no part {part}")
    device = pick_device(args.device)
    print(f"{described(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            device, args.data, (args.work or Path(folder)).absolute(), args.seed, args.only
        )
        for part in parts:
            print(f"\n## {part}\n", flush=True)
            _PARTS[part].run(bench)


if __name__ == "__main__":
    main()
