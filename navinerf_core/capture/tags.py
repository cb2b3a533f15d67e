"""Finds ArUco tags in photos, and which dictionary they are from."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..progress import Progress, portion

# Each smaller dictionary, such as DICT_4X4_50, is the beginning of one of these.
DICTIONARIES = (
    "DICT_4X4_1000",
    "DICT_5X5_1000",
    "DICT_6X6_1000",
    "DICT_7X7_1000",
    "DICT_APRILTAG_36h11",
    "DICT_APRILTAG_25h9",
    "DICT_APRILTAG_16h5",
    "DICT_ARUCO_MIP_36h12",
    "DICT_ARUCO_ORIGINAL",
)
# A tag's corners in the order found, if its side is 1. It lies flat with +Z toward the camera.
SQUARE = np.array([(-0.5, 0.5, 0), (0.5, 0.5, 0), (0.5, -0.5, 0), (-0.5, -0.5, 0)])
LEAST_SIGHTINGS = 3

_PHOTOS_TRIED = 12
_LEAST_SIDE_PX = 16

Sightings = dict[int, NDArray[np.float64]]
"""The pixel positions [4, 2] of each tag's corners in one photo."""


def find_tags(pictures: Sequence[Path], progress: Progress) -> tuple[str, list[Sightings]]:
    """The dictionary, and the tags in each picture. Ones that few pictures show are left out."""
    tried = pictures[:: -(-len(pictures) // _PHOTOS_TRIED)]
    found: dict[str, list[Sightings]] = {name: [] for name in DICTIONARIES}
    for index, path in enumerate(tried):
        portion(progress, 0, 0.5)(index / len(tried), "Looking for tags")
        grey = np.array(Image.open(path))
        for name, sightings in found.items():
            sightings.append(detect(grey, name, exact=True))
    best = max(found, key=lambda name: sum(map(len, _recurring(found[name], 2))))
    if not any(_recurring(found[best], 2)):
        return "", [{} for _ in pictures]
    every = []
    for index, path in enumerate(pictures):
        portion(progress, 0.5, 1)(index / len(pictures), "Measuring the tags")
        every.append(detect(np.array(Image.open(path)), best))
    every = _recurring(every, LEAST_SIGHTINGS)
    return best if any(every) else "", every


def detect(grey: NDArray[np.uint8], dictionary: str, exact: bool = False) -> Sightings:
    """Unless `exact`, errors are corrected, which lets one dictionary's tags pass for another's."""
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    settings.errorCorrectionRate *= not exact
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, dictionary))
    outlines, ids, _ = cv2.aruco.ArucoDetector(codes, settings).detectMarkers(grey)
    numbers = [] if ids is None else ids.ravel().tolist()
    return {
        number: outline.reshape(4, 2).astype(np.float64) + 0.5
        for number, outline in zip(numbers, outlines, strict=True)
        if numbers.count(number) == 1 and cv2.contourArea(outline) > _LEAST_SIDE_PX**2
    }


def _recurring(every: list[Sightings], least: int) -> list[Sightings]:
    counts = Counter(number for sightings in every for number in sightings)
    return [{n: corners for n, corners in each.items() if counts[n] >= least} for each in every]
