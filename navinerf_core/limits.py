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
MIN_FACES = 100
DEFAULT_TEXTURED_FACES = 20_000
MAX_TEXTURED_FACES = 50_000  # unwrapping cannot be cancelled, and twice this takes 40 s
DEFAULT_TEXTURE_PX = 1024
MIN_TEXTURE_PX = 256
MAX_TEXTURE_PX = 4096
MAX_KEYED_SLIDERS = 32
DEFAULT_TAG_SIZE_M = 0.1  # of the tag that `navinerf tags` prints
DEFAULT_SCENE_MINUTES = 5.0
DEFAULT_FAMILY_MINUTES = 10.0
DEFAULT_FIT_MINUTES = 0.7
PRESETS = ("small", "faces", "animals", "cars")
DEFAULT_DISCOVERY_MINUTES = 3.0
DEFAULT_SLIDER_COUNT = 32  # or as many as a style has dimensions, if that is fewer
STYLENERF_REPOSITORY = "facebook/stylenerf-ffhq-config-basic"
STYLENERF_NAMES = ("ffhq_256", "ffhq_512", "ffhq_1024")
