"""Charts of a training run, as PNG files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from .files import atomic


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=110)


def save_curves(errors: Mapping[str, ArrayLike], unit: str, path: Path) -> None:
    """PSNR and loss, from rows of time in `unit` and mean square error, for each name."""
    figure = Figure((10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, rows in errors.items():
        times, values = np.reshape(rows, (-1, 2)).T
        if len(times):
            left.plot(times, -10 * np.log10(values + 1e-12), label=name)
            right.semilogy(times, values + 1e-12, label=name)
    for axes, title in ((left, "PSNR (dB)"), (right, "Loss (mean square error)")):
        axes.set(title=title, xlabel=unit)
        axes.grid(alpha=0.3)
    if left.lines:
        left.legend()
    save(figure, path)


def save_pictures(
    pictures: Sequence[tuple[str, NDArray[np.floating]]], columns: int, path: Path
) -> None:
    """A grid of pictures of one size, each under its title."""
    height, width = pictures[0][1].shape[:2]
    rows, columns = -(-len(pictures) // columns), min(columns, len(pictures))
    inches = 3.6 / max(width, height)
    figure = Figure(
        (columns * max(width * inches, 2), rows * (height * inches + 0.35)), layout="constrained"
    )
    for index, (title, picture) in enumerate(pictures):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.imshow(picture.clip(0, 1))
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    save(figure, path)
