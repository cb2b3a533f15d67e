"""Every request and reply. A message's `type` on the wire is its class name."""

from dataclasses import dataclass, field

PROTOCOL_VERSION = 1

Row = tuple[float, float, float, float]
Corner = tuple[float, float, float]


@dataclass(frozen=True)
class Subject:
    model: str  # an absolute path, or the name of a bundled model
    seed: int = 0
    truncation: float | None = None  # None is the model's default
    sliders: dict[str, float] = field(default_factory=dict)
    slider_set: str | None = None  # if given, the model's must be the same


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
    """Answered by `Done` with arrays `rgba` and `depth`.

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


@dataclass(frozen=True)
class ExtractMesh:
    """A job. Answered by `Done`, with arrays `vertices`, `faces` and `colours` if no `path`."""

    subject: Subject
    resolution: int = 256
    threshold: float = 0.0
    crop: tuple[Corner, Corner] | None = None
    min_island: float = 0.02
    path: str | None = None


@dataclass(frozen=True)
class Cancel:
    """Answered by `Done`. The job, if it had not ended, is answered by `Dropped`."""

    job: int


Request = Hello | Describe | Preview | Render | ExtractMesh | Cancel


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
class Working:
    """Sent a few times a second while a job waits or runs. The only reply that is not the last."""

    fraction: float
    stage: str


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Dropped:
    pass


@dataclass(frozen=True)
class Failed:
    message: str


Reply = Welcome | Description | Working | Done | Dropped | Failed
