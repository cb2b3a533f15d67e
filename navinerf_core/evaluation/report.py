"""A contest's results as a Markdown table, a verdict and a chart."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import plots
from ..navigation.methods import BASELINES, DEFAULT
from .contest import OWN
from .features import Features
from .judge import Scores
from .realism import SHIFTS

Results = Mapping[str, Sequence[Scores]]  # by method, for each seed

_COLUMNS = (  # key, heading and decimals
    ("purity", "Purity ↑", 3),
    ("disentanglement", "D ↑", 2),
    ("completeness", "C ↑", 2),
    ("informativeness", "I ↑", 2),
    ("mig", "MIG ↑", 2),
    ("outside", "Outside ↓", 2),
    ("consistency", "Views, dB ↑", 1),
)
_COSTS = (("seconds", "Seconds", 0), ("memory", "GB", 1), ("gpu_memory", "GPU GB", 1))


def table(results: Results, networks: Sequence[Features]) -> str:
    """Each cell is the mean ± the standard deviation over seeds."""
    distances = [
        (f"{name}@1", f"{name} ↓", decimals)
        for network in networks
        for name, decimals in ((network.frechet, 0), (network.kernel, 3))
    ]
    measured = {key for runs in results.values() for key in runs[0]}
    columns = [column for column in (*_COLUMNS, *distances, *_COSTS) if column[0] in measured]
    rows = [["Method", *(heading for _, heading, _ in columns)]]
    for name, runs in results.items():
        rows.append([name, *(_cell(runs, key, decimals) for key, _, decimals in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def verdict(results: Results, networks: Sequence[Features]) -> list[str]:
    first = next(iter(results.values()))[0]
    lines = [
        f"Distances are at slider value 1. Unedited samples score {first[f'{n.frechet}@0']:.0f} "
        f"in {n.frechet} and {first[f'{n.kernel}@0']:.3f} in {n.kernel}."
        for n in networks
    ]
    if "purity" not in first:
        return [*lines, "With no probe, there are no scores that need true factors."]
    purity = {name: np.mean([run["purity"] for run in runs]) for name, runs in results.items()}
    if not (baselines := [name for name in BASELINES if name in purity]):
        return lines
    best = max(baselines, key=purity.__getitem__)
    lines.append(f"The best baseline is {best}, with purity {purity[best]:.3f}.")
    if DEFAULT in purity:
        share = (1 - purity[DEFAULT]) / (1 - purity[best])
        lines.append(f"The default has {purity[DEFAULT]:.3f}, with {share:.0%} of that impurity.")
    if "paper" in purity:
        better = ", ".join(name for name in baselines if purity[name] > purity["paper"])
        outcome = f"loses to {better}" if better else "beats every baseline"
        lines.append(f"The paper's own objective has {purity['paper']:.3f}, and {outcome}.")
    return lines


def save_distances(results: Results, networks: Sequence[Features], path: Path) -> None:
    figure = Figure((10, 3.6 * len(networks)), layout="constrained")
    names = [name for network in networks for name in (network.frechet, network.kernel)]
    for index, name in enumerate(names):
        axes = figure.add_subplot(len(networks), 2, index + 1)
        for order, (method, runs) in enumerate(results.items()):
            values = np.array([[run[f"{name}@{shift:g}"] for shift in SHIFTS] for run in runs])
            style: dict[str, Any] = {
                "ls": "--" if ":" in method else "-",
                "color": "black" if method == OWN else f"C{order}",
                "capsize": 2,
            }
            axes.errorbar(SHIFTS, values.mean(0), values.std(0), label=method, **style)
        axes.set(title=f"{name}, edited against unedited", xlabel="Slider value", xticks=SHIFTS)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    plots.save(figure, path)


def _cell(runs: Sequence[Scores], key: str, decimals: int) -> str:
    values = [run[key] for run in runs if key in run]
    spread = f" ± {np.std(values, ddof=1):.{decimals}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{decimals}f}{spread}" if values else ""
