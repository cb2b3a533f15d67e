"""A cage in the viewport, by whose faces the crop box is dragged."""

from typing import Any

import bpy
from mathutils import Matrix, Vector

from . import fields


def _box() -> list[float]:
    context: Any = bpy.context
    settings = context.object.navinerf
    low, high = Vector(settings.crop_low), Vector(settings.crop_high)
    matrix = Matrix.LocRotScale((low + high) / 2, None, high - low)
    return [number for column in matrix.col for number in column]


def _set_box(numbers: Any) -> None:
    context: Any = bpy.context
    centre, half = Vector(numbers[12:15]), Vector([abs(numbers[5 * i]) / 2 for i in range(3)])
    settings = context.object.navinerf
    settings.crop_low, settings.crop_high = centre - half, centre + half
    context.area.tag_redraw()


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
        cage.target_set_handler("matrix", get=_box, set=_set_box)

    def draw_prepare(self, context: Any) -> None:
        self.gizmos[0].matrix_basis = context.object.matrix_world
