"""Defaults and limits that `--help` shows. Importing this does not import PyTorch."""

DEFAULT_TRUNCATION = 0.8
MAX_TRUNCATION = 2
MAX_SEED = 2**31 - 1
MAX_SLIDER = 3
MAX_SLIDERS = 256
DEFAULT_MESH_RESOLUTION = 256
MIN_MESH_RESOLUTION = 8
MAX_MESH_RESOLUTION = 768
DEFAULT_MIN_ISLAND = 0.02
DEFAULT_TAG_SIZE_M = 0.1  # of the tag that `navinerf tags` prints
DEFAULT_SCENE_MINUTES = 5.0
