"""navinerf evaluate"""

import json
from argparse import Namespace
from itertools import product
from pathlib import Path

from .. import model_file
from ..devices import pick_device
from ..evaluation import contest, report
from ..evaluation.judge import Judge, Rules
from ..evaluation.trials import Trial
from ..evaluation.truth import train_probe
from ..files import check_writable, write_text
from ..navigation.methods import EVERY
from .common import progress_bar


def run(args: Namespace) -> None:
    device = pick_device(args.device)
    model_file.load_generator(args.model)  # to refuse a wrong one before a probe is trained
    check_writable(args.out / "table.md")
    judge = Judge(Rules(args.model, device, _probe(args), args.inception, args.samples, args.side))
    if probe := judge.probe:
        fit, factor = min(zip(probe.explained.tolist(), probe.factors, strict=True))
        print(f"The probe's R² is {fit:.2f} at worst, for {factor}.")
    methods = [method for method in EVERY if not args.methods or str(method) in args.methods]
    trials = [
        Trial(args.model, method, args.count, args.minutes, seed, device)
        for method, seed in product(methods, range(args.seeds))
    ]
    with progress_bar() as progress:
        results = contest.hold(judge, trials, args.out / "runs", progress)

    networks = judge.networks
    text = "\n".join([report.table(results, networks), "", *report.verdict(results, networks), ""])
    for name, content in (("table.md", text), ("results.json", json.dumps(results, indent=1))):
        write_text(args.out / name, content)
    report.save_distances(results, networks, args.out / "distances.png")
    print(f"{text}Wrote that, results.json and distances.png to {args.out}")


def _probe(args: Namespace) -> Path | None:
    if args.truth:
        with progress_bar() as progress:
            probe = train_probe(args.truth, pick_device(args.device), progress)
        probe.save(path := args.out / "factors.probe")
        return path
    bundled = model_file.BUNDLED.get(args.model)
    return args.probe or (bundled.with_suffix(".probe") if bundled else None)
