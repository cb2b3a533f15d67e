"""What the add-on stores in .blend files and in Blender's preferences."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from . import property_kinds as kinds

FORMAT_VERSION = 2

_OVERRIDABLE: Any = {"LIBRARY_OVERRIDABLE"}


def _changed(settings: Any, context: Any) -> None:
    """Without this, a value that a script sets does not reach the evaluated object."""
    settings.id_data.update_tag()


def _of_version_2(part: Any, context: Any) -> None:
    """Version 1 knew no flip, keep, blend or fit, so its add-on would show something else."""
    settings = part.id_data.navinerf
    settings.format_version = max(settings.format_version, FORMAT_VERSION)
    _changed(part, context)


class Slider(bpy.types.PropertyGroup):
    """F-curves address sliders by index, so none is ever moved or deleted, only retired.

    The built-in `name` is the user's, and is what the animation editors show.
    """

    key: StringProperty(description="The slider's name in its set")
    source: StringProperty(description="The name of its entry in `sets`; empty for the model's own")
    retired: BoolProperty(description="Its set no longer has this slider", options=set())
    kept: BoolProperty(
        name="Keep",
        description="Show this direction as a slider. If off, it has no effect",
        default=True,
        options=set(),
        update=_of_version_2,
    )
    flipped: BoolProperty(
        name="Flip", description="Swap the slider's two ends", options=set(), update=_of_version_2
    )
    use_shape_keys: BoolProperty(
        name="Shape Keys", description="Make shape keys of this slider", default=True, options=set()
    )
    value: FloatProperty(
        name="Value",
        description="0 is no edit; -1 and 1 are the ends of the range that the model has seen",
        min=-3,
        max=3,
        soft_min=-1,
        soft_max=1,
        precision=2,
        override=_OVERRIDABLE,
        update=_changed,
    )


class SliderSet(bpy.types.PropertyGroup):
    path: kinds.path(
        "Slider Set", "A .sliders file that this object takes sliders from", update=_changed
    )
    slider_set: StringProperty()


class FieldSettings(bpy.types.PropertyGroup):
    """An object shows a field if its `model` is not empty."""

    format_version: IntProperty(options=set())
    model: kinds.path("Model", "A .navinerf file, or heads", update=_changed)
    slider_set: StringProperty()
    low: FloatVectorProperty(description="The lowest corner of the model's box", options=set())
    high: FloatVectorProperty(description="The highest corner of the model's box", options=set())
    capture: StringProperty(description="For a scene, what the server said of it, as JSON")
    viewing: StringProperty(description="The same for a generator")
    seed: IntProperty(
        name="Seed", description="Picks the subject", min=0, override=_OVERRIDABLE, update=_changed
    )
    latent: StringProperty(description="The subject that was fitted to a picture, in base64")
    fitted_to: StringProperty(description="The name of that picture")
    use_latent: BoolProperty(
        name="Fitted",
        description="Show the subject that was fitted to a picture, in place of the seed's",
        options=set(),
        override=_OVERRIDABLE,
        update=_of_version_2,
    )
    blend_seed: IntProperty(
        name="To",
        description="The seed that Blend leads to",
        default=1,
        min=0,
        override=_OVERRIDABLE,
        update=_changed,
    )
    blend: FloatProperty(
        name="Blend",
        description="From this seed, at 0, to another, at 1",
        min=0,
        max=1,
        precision=2,
        override=_OVERRIDABLE,
        update=_of_version_2,
    )
    truncation: FloatProperty(
        name="Truncation",
        description="0 is the typical subject; 1 is the model's full variety",
        default=0.8,
        min=0,
        max=2,
        soft_max=1,
        precision=2,
        override=_OVERRIDABLE,
        update=_changed,
    )
    background: BoolProperty(
        name="Background",
        description="Show the whole picture that the model makes. If off, the subject is cut out",
        default=True,
        override=_OVERRIDABLE,
        update=_changed,
    )
    use_shadow: BoolProperty(
        name="Cast Shadow",
        description="In a shot, a coarse mesh casts this field's shadow and shows in reflections",
        default=True,
        override=_OVERRIDABLE,
        update=_changed,
    )
    made_from: PointerProperty(type=bpy.types.Object, description="Of a mesh: its field")
    sliders: CollectionProperty(type=Slider, override=_OVERRIDABLE)
    sets: CollectionProperty(type=SliderSet)
    page: IntProperty(name="Page", description="Of directions", default=1, min=1, options=set())

    resolution: IntProperty(
        name="Resolution",
        description="Density samples along the longest side",
        default=256,
        min=8,
        max=768,
        options=set(),
    )
    threshold: FloatProperty(
        name="Threshold",
        description="0 is the surface you see; more keeps only denser matter, less adds thinner",
        min=-5,
        max=5,
        soft_min=-1,
        soft_max=1,
        options=set(),
    )
    min_island: FloatProperty(
        name="Smallest Island",
        description="Drop pieces with less than this share of the largest one's area; 0 keeps all",
        default=0.02,
        min=0,
        max=1,
        subtype="FACTOR",
        options=set(),
    )
    use_faces: BoolProperty(
        name="Decimate",
        description="Keep to a budget of faces. A mesh with a texture or shape keys always does",
        options=set(),
    )
    faces: IntProperty(
        name="Faces",
        description="The most triangles",
        default=20_000,
        min=100,
        soft_max=50_000,
        options=set(),
    )
    use_texture: BoolProperty(
        name="Texture",
        description="Unwrap the mesh and bake its colours. A mesh with shape keys always has one",
        options=set(),
    )
    texture_px: EnumProperty(
        name="Texture Size",
        items=[(str(px), f"{px} px", "", px) for px in (256, 512, 1024, 2048, 4096)],
        default="1024",
        options=set(),
    )
    use_crop: BoolProperty(
        name="Crop",
        description="Mesh only what is in a box. Of a scene, nothing else is drawn either",
        options=set(),
        update=_changed,
    )
    crop_low: FloatVectorProperty(
        name="From", subtype="TRANSLATION", options=set(), update=_changed
    )
    crop_high: FloatVectorProperty(name="To", subtype="TRANSLATION", options=set(), update=_changed)


class SceneSettings(bpy.types.PropertyGroup):
    cameras: EnumProperty(
        name="Cameras",
        items=[
            ("ACTIVE", "Active", "The scene's camera"),
            ("SELECTED", "Selected", "Every selected camera"),
        ],
        options=set(),
    )
    folder: kinds.path(
        "Folder",
        "Where renders go. If empty, a folder beside the .blend file, named after it",
        folder=True,
    )
    use_background: BoolProperty(
        name="Camera Background",
        description="Show each render behind its camera's view",
        default=True,
        options=set(),
    )
    renaming: BoolProperty(name="Rename", description="Edit the sliders' names", options=set())
    discovery_minutes: kinds.minutes("How long to look for directions", 3)
    checkpoint: EnumProperty(
        name="Model",
        items=[(f"ffhq_{px}", f"Faces, {px} px", f"ffhq_{px}.pkl") for px in (256, 512, 1024)],
        options=set(),
    )

    source: kinds.path("Photos", "A folder of photos, a video, or a data set with cameras")
    calibration: kinds.path(
        "Calibration", "Optional: a folder of photos of the calibration sheet", folder=True
    )
    result: kinds.result()
    use_tag_size: BoolProperty(
        name="Tag (mm)",
        description="Insist on a tag of this size. If off, any tag is taken to be 100 mm",
        options=set(),
    )
    tag_size_mm: FloatProperty(
        name="Tag Size",
        description="The side of the tag's black square, in millimetres",
        default=100,
        min=1,
        max=5000,
        precision=1,
        options=set(),
    )
    minutes: kinds.minutes("How long to train, once the cameras are found", 5)


CLASSES = (Slider, SliderSet, FieldSettings, SceneSettings)


def attach() -> None:
    types: Any = bpy.types
    types.Object.navinerf = PointerProperty(type=FieldSettings, override=_OVERRIDABLE)
    types.Scene.navinerf = PointerProperty(type=SceneSettings)


def detach() -> None:
    types: Any = bpy.types
    del types.Object.navinerf, types.Scene.navinerf
