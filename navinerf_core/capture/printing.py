"""A PDF to print: the tag that goes beside the subject, and a sheet for calibration."""

from pathlib import Path

import cv2
from PIL import Image, ImageDraw, ImageFont

from ..errors import InputError
from ..files import atomic, check_writable
from ..limits import DEFAULT_TAG_SIZE_M

_PX_A_MM = 12
_PAGE_MM = (210, 279)  # fits on A4 and on Letter
_SHEET_TAG_MM, _SHEET_PITCH_MM, _SHEET_COLUMNS, _SHEET_ROWS = 44, 58, 3, 4


def save_pages(path: Path) -> None:
    if path.suffix.lower() != ".pdf":
        raise InputError(f"{path}: the name must end in .pdf.")
    check_writable(path)
    tag, sheet = pages()
    with atomic(path) as draft:
        tag.save(
            draft,
            "PDF",
            resolution=_PX_A_MM * 25.4,
            save_all=True,
            append_images=[sheet],
            title="NaviNeRF tags",
        )


def pages() -> tuple[Image.Image, Image.Image]:
    side_mm = round(DEFAULT_TAG_SIZE_M * 1000)
    tag = _page(
        "Print at 100%, lay flat beside the subject, and do not move either.\n"
        f"The black square should measure {side_mm} mm. If it does not, give its real size."
    )
    _stamp(tag, 0, side_mm, 0, 0)
    sheet = _page(
        "Calibration, which is optional: take 20 or more photos of this page from all sides,\n"
        "at the scan's zoom, with the tags reaching into the picture's corners in some."
    )
    for index in range(_SHEET_COLUMNS * _SHEET_ROWS):
        row, column = divmod(index, _SHEET_COLUMNS)
        x, y = column - (_SHEET_COLUMNS - 1) / 2, row - (_SHEET_ROWS - 1) / 2
        _stamp(sheet, 1 + index, _SHEET_TAG_MM, x * _SHEET_PITCH_MM, y * _SHEET_PITCH_MM)
    return tag, sheet


def _page(caption: str) -> Image.Image:
    page = Image.new("1", (_PAGE_MM[0] * _PX_A_MM, _PAGE_MM[1] * _PX_A_MM), 1)
    place, font = (
        (page.width / 2, page.height - 18 * _PX_A_MM),
        ImageFont.load_default(3.6 * _PX_A_MM),
    )
    ImageDraw.Draw(page).multiline_text(place, caption, 0, font, "mm", 16, "center")
    return page


def _stamp(page: Image.Image, number: int, side_mm: int, x_mm: float, y_mm: float) -> None:
    """Draw a tag this far from the middle of the page."""
    dictionary, side = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), side_mm * _PX_A_MM
    corner = ((page.width - side) / 2 + x_mm * _PX_A_MM, (page.height - side) / 2 + y_mm * _PX_A_MM)
    page.paste(
        Image.fromarray(dictionary.generateImageMarker(number, side)),
        (round(corner[0]), round(corner[1])),
    )
