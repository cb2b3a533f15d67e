"""A cage in the viewport, by whose faces the crop box is dragged."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from . import fields


def _box() -> list[float]:
    context: Any = bpy.context
    settings = context.object.navinerf
    low, high = Vector(settings.crop_low), Vector(settings.crop_high)
    matrix = Matrix.LocRotScale((low + high) / 2, None, high - low)
    return [number for column in matrix.col for number in column]


class _Drag:
    """Blender's cage jumps at the first move of a drag, so only what follows it is applied."""

    def __init__(self) -> None:
        self.start: tuple[Any, Any] | None = None  # the box before the drag, and after the jump

    def set_box(self, numbers: Any) -> None:
        context: Any = bpy.context
        settings = context.object.navinerf
        half = np.abs(numbers[:11:5]) / 2
        box = np.array([numbers[12:15] - half, numbers[12:15] + half])
        self.start = self.start or (np.array([settings.crop_low, settings.crop_high]), box)
        before, jumped = self.start
        cancelled = np.allclose(box, before, atol=1e-6)
        settings.crop_low, settings.crop_high = np.sort(
            before if cancelled else before + box - jumped, 0
        )
        context.area.tag_redraw()


_drag = _Drag()


class NAVINERF_GGT_crop(bpy.types.GizmoGroup):
    bl_label = "Crop Box"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        obj = context.object
        return fields.is_field(obj) and obj.navinerf.use_crop and obj.visible_get()

    def setup(self, context: Any) -> None:
        cage: Any = self.gizmos.new("GIZMO_GT_cage_3d")
        cage.transform = {"SCALE", "TRANSLATE"}
        cage.color, cage.color_highlight = (0.2, 0.7, 1.0), (1.0, 1.0, 1.0)
        cage.target_set_handler("matrix", get=_box, set=lambda numbers: _drag.set_box(numbers))

    def draw_prepare(self, context: Any) -> None:
        if not self.gizmos[0].is_modal:
            _drag.start = None
        self.gizmos[0].matrix_basis = context.object.matrix_world
