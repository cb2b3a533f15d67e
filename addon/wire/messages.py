"""Every request and reply. A message's `type` on the wire is its class name."""

from dataclasses import dataclass, field
from typing import Any

PROTOCOL_VERSION = 1

Row = tuple[float, float, float, float]
Corner = tuple[float, float, float]


@dataclass(frozen=True)
class Edit:
    """Values for the sliders of one set."""

    path: str  # of a .sliders file; empty for the model's own
    sliders: dict[str, float]
    slider_set: str | None = None  # if given, the set's must be the same


@dataclass(frozen=True)
class Subject:
    model: str  # an absolute path, or the name of a bundled model
    seed: int = 0
    truncation: float | None = None  # None is the model's default
    sliders: dict[str, float] = field(default_factory=dict)
    slider_set: str | None = None  # if given, the model's must be the same
    crop: tuple[Corner, Corner] | None = None  # if given, only what is in this box is drawn
    background: bool = True  # of a generator that has one
    edits: list[Edit] = field(default_factory=list)  # added to `sliders`
    blend_seed: int = 0
    blend: float = 0.0  # from 0, which is `seed`, to 1, which is `blend_seed`
    latent: str = ""  # from `Fitted`; if given, it stands in for `seed`


@dataclass(frozen=True)
class View:
    """A camera in the model's own space. The fields mean what those of `Camera` mean."""

    world_from_camera: tuple[Row, Row, Row, Row]
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    orthographic: bool = False
    near: float = 0.0
    far: float = 1e9


@dataclass(frozen=True)
class Layer:
    subject: Subject
    view: View


@dataclass(frozen=True)
class Hello:
    """The first request on a connection. Answered by `Welcome`."""

    protocol: int
    token: str


@dataclass(frozen=True)
class Describe:
    """Answered by `Description`."""

    model: str


@dataclass(frozen=True)
class Preview:
    """Answered by `Done` with arrays `rgba` and `depth`, and the `seconds` that they took.

    A newer preview on the same channel replaces one that is waiting, and interrupts a refined one;
    the older is then answered by `Dropped`.
    """

    channel: str
    subject: Subject
    view: View
    refined: bool = False


@dataclass(frozen=True)
class Render:
    """A job: one PNG of all the layers, which hide each other. Answered by `Done`."""

    layers: list[Layer]  # with none, the picture is empty
    width: int
    height: int
    path: str
    stamp: str = ""  # is stored in the PNG. One that has it already is left: the answer is `Kept`


@dataclass(frozen=True)
class Bake:
    """A job: one frame of one field, as EXR files. Answered by `Done`."""

    layer: Layer | None  # with none, they are empty
    width: int
    height: int
    world_from_model: tuple[Row, Row, Row, Row]  # for the normals
    shadow: bool
    folder: str
    frame: int


@dataclass(frozen=True)
class ExtractMesh:
    """A job. Answered by `Done`, with arrays `vertices`, `faces` and `colours` if no `path`.

    With `texture_px` there are also `uvs` [faces, 3, 2] and `texture`, whose rows run from the top.
    """

    subject: Subject
    resolution: int = 256
    threshold: float = 0.0
    crop: tuple[Corner, Corner] | None = None
    min_island: float = 0.02
    path: str | None = None
    faces: int | None = None  # at most
    texture_px: int | None = None


@dataclass(frozen=True)
class ExtractShapeKeys:
    """A job. Answered by `Done`, with the arrays of a textured mesh and three more.

    `shapes` [keys, vertices, 3] lie on the subjects `keys`, at mean distances `gaps`. `changes`
    [height, columns, side, 3] has a square texture for each, in reading order: (byte - 128) / 127
    is its change in linear colour to the power 1 / 2.2.
    """

    mesh: ExtractMesh
    keys: list[Subject]


@dataclass(frozen=True)
class FreeMemory:
    """Unloads every model, and gives the GPU's memory back. Answered by `Done`."""


@dataclass(frozen=True)
class TrainScene:
    """A job. Answered by `Done`. The model file is written however it ends, once it is `Live`."""

    source: str  # a folder of photos, a video or a data set
    path: str
    minutes: float = 5.0
    calibration: str | None = None
    tag_size_m: float | None = None


@dataclass(frozen=True)
class TrainGenerator:
    """A job: writes a model with sliders. Answered by `Done`. If stopped, the same one goes on."""

    source: str  # a folder with one folder per object; or a folder or zip of photos
    path: str
    minutes: float | None = None
    preset: str | None = None  # this and `base` are for photos
    base: str | None = None  # a StyleNeRF model to fine-tune
    dry: bool = False  # nothing is trained, and the answer is `Forecast`


@dataclass(frozen=True)
class Fit:
    """A job: finds the subject and the camera of a picture.

    Answered by `Fitted`, with the array `photo`: the picture upright, as RGBA from the top.
    """

    model: str
    photo: str
    minutes: float = 0.7


@dataclass(frozen=True)
class DescribeCapture:
    """Answered by `Captured`, if the model is a scene."""

    model: str


@dataclass(frozen=True)
class DescribeViewing:
    """Answered by `Viewed`, if the model is a generator."""

    model: str


@dataclass(frozen=True)
class DescribeSliders:
    """Answered by the model's `Description`, with the sliders of a set in place of its own."""

    model: str
    path: str


@dataclass(frozen=True)
class Import:
    """A job: makes a model file of a StyleNeRF checkpoint. Answered by `Done`."""

    source: str  # a .pkl file, or the name of one to download
    path: str


@dataclass(frozen=True)
class Discover:
    """A job: writes a .sliders file. Answered by `Done`. If stopped, the same request goes on."""

    model: str
    path: str
    minutes: float = 3.0
    count: int | None = None
    method: str = "navinerf"


@dataclass(frozen=True)
class Choice:
    path: str  # as in `Edit`
    slider_set: str | None
    key: str  # the slider's name there
    name: str  # and in the new set
    flipped: bool = False


@dataclass(frozen=True)
class SaveSliders:
    """Writes a .sliders file. Answered by `Done`."""

    model: str
    choices: list[Choice]
    path: str


@dataclass(frozen=True)
class PrintTags:
    """Writes a PDF. Answered by `Done`."""

    path: str


@dataclass(frozen=True)
class Cancel:
    """Answered by `Done`. The job, if it had not ended, is answered by `Dropped`."""

    job: int


Request = (
    Hello
    | Describe
    | DescribeCapture
    | DescribeViewing
    | DescribeSliders
    | Preview
    | Render
    | Bake
    | ExtractMesh
    | ExtractShapeKeys
    | FreeMemory
    | TrainScene
    | TrainGenerator
    | Fit
    | Import
    | Discover
    | SaveSliders
    | PrintTags
    | Cancel
)


@dataclass(frozen=True)
class Welcome:
    version: str
    device: str


@dataclass(frozen=True)
class Description:
    kind: str
    bounds: list[list[float]]
    truncation: float
    sliders: list[str]
    slider_set: str


@dataclass(frozen=True)
class Captured:
    names: list[str]  # of the photos
    photos: list[str]  # the paths of their undistorted copies
    views: list[dict[str, Any]]  # the fields of a `View` for each
    tour: list[dict[str, Any]]  # and for evenly spaced stops of an orbit
    level: list[list[float]]  # [3][3]: a rotation that sets the scene upright
    extent: list[list[float]]  # the box of all that is drawn
    remarks: list[str]  # how the cameras were found, and each dropped photo with the reason
    dropped: int


@dataclass(frozen=True)
class Viewed:
    extent: list[list[float]]  # the box of all that is drawn
    portrait: dict[str, Any]  # the fields of a `View` that frames the subject from its front
    front_deg: float  # about Z, from -Y to that front
    sweep_deg: float  # how far a set of views may turn either way; 180 is all round
    has_background: bool
    licence: str  # its first line


@dataclass(frozen=True)
class Working:
    """Sent a few times a second while a job waits or runs. It is never the last reply."""

    fraction: float
    stage: str  # a few words; any further line is a remark on the whole job


@dataclass(frozen=True)
class Live(Working):
    """In place of `Working`, once the model that a job is training can be described and drawn."""


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Cautioned(Done):
    """In place of `Done`, for a picture of a StyleNeRF model from outside its trained range."""

    message: str


@dataclass(frozen=True)
class Kept(Done):
    """In place of `Done`, for a picture that was there already."""


@dataclass(frozen=True)
class Forecast(Done):
    text: str


@dataclass(frozen=True)
class Fitted(Done):
    latent: str  # base64 of little-endian 32-bit floats: the styles, and then the background's
    view: dict[str, Any]  # the fields of a `View`
    psnr_db: float


@dataclass(frozen=True)
class Dropped:
    pass


@dataclass(frozen=True)
class Failed:
    message: str


Reply = (
    Welcome
    | Description
    | Captured
    | Viewed
    | Working
    | Live
    | Done
    | Cautioned
    | Kept
    | Forecast
    | Fitted
    | Dropped
    | Failed
)
