"""The `navinerf` command. Each sub-command has a module with a `run` function."""

import importlib
import keyword
import signal
import sys
from collections.abc import Sequence

from ..errors import InputError, out_of_memory
from .arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that work is saved, as on Ctrl-C
    try:
        # Imported late, so that --help and mistyped options do not wait for PyTorch.
        module = args.command.replace("-", "_") + "_" * keyword.iskeyword(args.command)
        importlib.import_module(f"{__name__}.{module}").run(args)
    except (InputError, OSError) as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if not out_of_memory(error):
            raise
        print("error: memory ran out. Lower the size, or close other programs.", file=sys.stderr)
        return 1
    return 0
