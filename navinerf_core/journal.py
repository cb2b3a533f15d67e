"""The sample sheets and curves that a generator's training leaves beside its model."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from . import plots
from .files import atomic
from .runs import State

_POINTS = 300  # of a curve, over a whole run
_SHEETS = 20  # kept, over a whole run


class Journal:
    """`samples.png` and `curves.png` are the latest, and `samples/` has the earlier sheets."""

    def __init__(self, folder: Path, saved: State | None) -> None:
        self._folder = folder
        # By name, rows of a slot in the run, a count, and the sums of minutes and of values.
        self.curves: dict[str, list[list[float]]] = saved["curves"] if saved else {}

    def note(self, done: float, seconds: float, values: Mapping[str, float]) -> None:
        slot = math.floor(done * _POINTS)
        for name, value in values.items():
            rows = self.curves.setdefault(name, [])
            if not rows or rows[-1][0] != slot:
                rows.append([slot, 0, 0, 0])
            _, count, minutes, total = rows[-1]
            rows[-1] = [slot, count + 1, minutes + seconds / 60, total + value]

    def points(self, name: str) -> list[tuple[float, float]]:
        """Minutes and values, as means over each slot."""
        return [(minutes / n, total / n) for _, n, minutes, total in self.curves.get(name, [])]

    def write(self, done: float, sheet: Image.Image) -> None:
        percent = 100 // _SHEETS * round(_SHEETS * min(done, 1))
        for name in ("samples.png", f"samples/{percent:03d}.png"):
            with atomic(self._folder / name) as draft:
                sheet.save(draft)
        columns = min(3, max(1, len(self.curves)))
        rows = max(1, math.ceil(len(self.curves) / columns))
        figure = Figure((4 * columns, 3 * rows), layout="constrained")
        for index, name in enumerate(self.curves):
            axes = figure.add_subplot(rows, columns, index + 1)
            minutes, values = zip(*self.points(name), strict=True)
            axes.plot(minutes, values, marker="o" if len(values) < 20 else "")
            wide = "error" in name and 0 < 20 * min(values) < max(values)
            axes.set(title=name, xlabel="minutes", yscale="log" if wide else "linear")
            axes.grid(alpha=0.3)
        plots.save(figure, self._folder / "curves.png")
