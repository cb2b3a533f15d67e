"""Serves NaviNeRF models to Blender on this machine."""

import argparse
import asyncio
import logging
import sys
from contextlib import suppress
from pathlib import Path

from addon.wire import addresses
from navinerf_core.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m server", description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--device", default="auto", help="auto (CUDA, else CPU), cpu, cuda or mps")
    parser.add_argument(
        "--announce-in",
        type=Path,
        default=addresses.shared_folder(),
        metavar="DIR",
        help="where the port and token are written (default: %(default)s)",
    )
    parser.add_argument(
        "--follow-stdin",
        action="store_true",
        help="end once standard input has closed and the last client has left",
    )
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    from .listener import serve  # PyTorch takes seconds to import, and --help needs none of it

    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(args.port, args.device, args.announce_in, args.follow_stdin))
    except (InputError, OSError, OverflowError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
