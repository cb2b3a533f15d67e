"""The live view: a draw handler that says what it wants, and a timer that fetches it."""

from dataclasses import dataclass
from typing import Any

import bpy
from mathutils import Matrix, Vector

from . import fields
from .billboard import Billboard
from .lens import cropped, view_from_matrices
from .link import State, link
from .previews import Stream
from .tasks import Job, UserError
from .thumbnails import thumbnails
from .wire.client import Client
from .wire.messages import Layer

_BUSY_TICK_S = 0.004
_IDLE_TICK_S = 0.05


@dataclass
class _Slot:
    stream: Stream
    billboard: Billboard | None = None


class _Live:
    def __init__(self) -> None:
        self.slots: dict[int, dict[int, _Slot]] = {}  # by region, then by object
        self.client: Client | None = None
        self.panel_state: tuple[Any, ...] = ()
        self.handler: Any = None


_live = _Live()


def start() -> None:
    link.state = State.IDLE
    _live.handler = bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW")
    bpy.app.timers.register(_tick, persistent=True)


def stop() -> None:
    if _live.handler:
        bpy.types.SpaceView3D.draw_handler_remove(_live.handler, "WINDOW")
        bpy.app.timers.unregister(_tick)
    _live.handler = None
    _live.slots.clear()
    thumbnails.clear()


def refresh() -> None:
    """Fetch every picture again, as after a model file has changed."""
    _live.slots.clear()
    thumbnails.clear()
    _redraw({"WINDOW", "UI"})


def stand_at(obj: Any) -> None:
    """Bring a new object into view.

    From the default view a life-size head is a speck inside the default cube, and a scene is
    hidden by its own background.
    """
    context: Any = bpy.context
    eye = getattr(context.space_data, "region_3d", None)
    if not eye or eye.view_perspective == "CAMERA" or bpy.app.background:
        return
    low, high = Vector(obj.navinerf.low), Vector(obj.navinerf.high)
    centre, size = obj.matrix_world @ ((low + high) / 2), max((high - low)[:])
    if captured := fields.capture_of(obj):
        pose = obj.matrix_world @ Matrix(captured.tour[0]["world_from_camera"])
        distance = (pose.translation - centre).length
        eye.view_perspective, eye.view_rotation = "PERSP", pose.to_quaternion()
        eye.view_location = pose.translation + eye.view_rotation @ Vector((0, 0, -distance))
        eye.view_distance = distance
        context.space_data.overlay.show_relationship_lines = False  # there is one for each photo
    elif eye.view_distance > 10 * size:
        eye.view_location, eye.view_distance = centre, 2.2 * size
    if (viewed := fields.viewing_of(obj)) and viewed.sweep_deg < 180:
        pose = obj.matrix_world @ Matrix(viewed.portrait["world_from_camera"])
        eye.view_location, eye.view_rotation = centre, pose.to_quaternion()


def problems() -> list[str]:
    """Why some field is not being drawn."""
    return sorted({stream.error for stream in _streams()} - {""})


def cautions() -> list[str]:
    """Why some field may look wrong from where it is seen."""
    return sorted({stream.caution for stream in _streams()} - {""})


def settled() -> bool:
    """Whether every field on show is at full quality."""
    return all(stream.settled for stream in _streams())


def _streams() -> list[Stream]:
    return [slot.stream for slots in _live.slots.values() for slot in slots.values()]


def _draw() -> None:
    context: Any = bpy.context
    region, eye = context.region, context.region_data
    if region is None or eye is None:
        return
    depsgraph = context.evaluated_depsgraph_get()
    before, slots = _live.slots.get(region.as_pointer(), {}), {}
    shown = filter(fields.is_field, context.visible_objects)
    # The farthest first, so that a nearer field's soft outline blends with it.
    for obj in sorted(shown, key=lambda obj: (eye.view_matrix @ obj.matrix_world).translation.z):
        model_from_world = fields.model_from_world(obj, depsgraph)
        if model_from_world is None:
            continue
        model_from_eye = model_from_world @ eye.view_matrix.inverted()
        whole = view_from_matrices(model_from_eye, eye.window_matrix, (region.width, region.height))
        box = (obj.navinerf.low[:], obj.navinerf.high[:])
        if not (view := cropped(whole, *fields.drawn_box(obj))):
            continue
        key = obj.session_uid
        slots[key] = slot = before.get(key) or _Slot(Stream(f"{region.as_pointer()}/{key}"))
        try:
            slot.stream.want(Layer(fields.subject_of(obj, depsgraph), view))
        except UserError as error:
            slot.stream.error = str(error)
        if frame := slot.stream.frame:
            if not slot.billboard or slot.billboard.frame is not frame:
                slot.billboard = Billboard(frame, *box)
            slot.billboard.draw(eye.perspective_matrix @ model_from_world.inverted())
    _live.slots[region.as_pointer()] = slots


def _tick() -> float:
    on_screen = {region.as_pointer() for region in _regions({"WINDOW"})}
    _live.slots = {key: slots for key, slots in _live.slots.items() if key in on_screen}
    if link.state is State.IDLE and _streams():
        link.start()
    link.tick()
    if link.client is not _live.client:
        _live.client = link.client
        refresh()
    training = bool(Job.current and Job.current.live)
    if link.client and any([stream.advance(link.client, training) for stream in _streams()]):  # noqa: C419
        _redraw({"WINDOW"})
    # Thumbnails wait for the viewport, as both use the server's one thread for previews.
    if link.client and settled() and thumbnails.advance(link.client):
        _redraw({"UI"})
    link.tick()

    progress = Job.current and Job.current.progress
    panel_state = (link.status, link.error, problems(), cautions(), progress)
    if panel_state != _live.panel_state:
        _live.panel_state = panel_state
        _redraw({"UI"})
    return _BUSY_TICK_S if link.client and not settled() else _IDLE_TICK_S


def _regions(kinds: set[str]) -> list[Any]:
    context: Any = bpy.context
    areas = [area for window in context.window_manager.windows for area in window.screen.areas]
    return [r for area in areas if area.type == "VIEW_3D" for r in area.regions if r.type in kinds]


def _redraw(kinds: set[str]) -> None:
    for region in _regions(kinds):
        region.tag_redraw()
