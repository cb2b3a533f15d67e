"""navinerf tags"""

from argparse import Namespace

from ..capture.printing import save_pages


def run(args: Namespace) -> None:
    save_pages(args.out)
    print(f"Wrote {args.out}. Print it at 100%; page 1 is the tag, page 2 is for calibration.")
