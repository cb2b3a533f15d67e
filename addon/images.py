"""Blender's images, from files and from arrays."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from . import paths


def loaded(path: Path) -> Any:
    """By a relative path, if it is in the .blend file's folder."""
    image = bpy.data.images.load(str(path))
    image.filepath_raw = paths.stored(path)
    return image


def packed(name: str, pixels: NDArray[np.uint8], is_data: bool = False) -> Any:
    """Kept in the .blend file. `pixels` is RGB or RGBA, with rows from the top."""
    height, width, channels = pixels.shape
    image: Any = bpy.data.images.new(name, width, height, alpha=channels == 4, is_data=is_data)
    values = np.ones((height, width, 4), np.float32)
    np.divide(pixels[::-1], np.float32(255), out=values[..., :channels])
    image.pixels.foreach_set(values.ravel())
    image.pack()
    return image
