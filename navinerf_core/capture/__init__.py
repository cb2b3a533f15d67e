"""From photos, a video or a data set to photos with known cameras."""

import zlib  # noqa: F401  # if pycolmap is the one to load it, compressing anything crashes
