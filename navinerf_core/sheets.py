"""Contact sheets: grids of pictures with a label on each row and column."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from .files import atomic

STEPS = (-1.0, -0.5, 0.0, 0.5, 1.0)
BACKGROUND = (226, 228, 232)

_INK = (40, 44, 52)
_HEADER_PX = 30
_GAP_PX = 12


def flatten(rgba: NDArray[np.uint8]) -> Image.Image:
    """A picture on the sheets' background."""
    picture = Image.fromarray(rgba)
    flat = Image.new("RGB", picture.size, BACKGROUND)
    flat.paste(picture, mask=picture)
    return flat


def save_sheet(
    rows: Sequence[tuple[str, Sequence[NDArray[np.uint8]]]], headings: Sequence[str], path: Path
) -> None:
    """Each row is a label and RGBA pictures of one size. Margins that all share are trimmed."""
    font = ImageFont.load_default(18)
    covered = np.max([rgba[..., 3] for _, pictures in rows for rgba in pictures], 0)
    box = Image.fromarray(covered).getbbox() or (0, 0, covered.shape[1], covered.shape[0])
    width, height = box[2] - box[0] + _GAP_PX, box[3] - box[1] + _GAP_PX
    margin = 24 + round(max(font.getlength(label) for label, _ in rows))
    size = (margin + width * len(headings), _HEADER_PX + height * len(rows))
    sheet = Image.new("RGB", size, BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    for column, heading in enumerate(headings):
        draw.text((margin + (column + 0.5) * width, _HEADER_PX / 2), heading, _INK, font, "mm")
    for row, (label, pictures) in enumerate(rows):
        top = _HEADER_PX + row * height
        draw.text((12, top + height / 2), label, _INK, font, "lm")
        for column, rgba in enumerate(pictures):
            sheet.paste(flatten(rgba).crop(box), (margin + column * width + _GAP_PX // 2, top))
    with atomic(path) as draft:
        sheet.save(draft)
