"""What a scene stores for the Own Generator panel."""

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

_COLOUR: Any = {"subtype": "COLOR", "min": 0, "soft_max": 1, "options": set()}


class Range(bpy.types.PropertyGroup):
    """Of one trait, whose label is the built-in `name`."""

    key: StringProperty()
    is_colour: BoolProperty(options=set())
    use: BoolProperty(name="Randomise", description="Vary this over the family", options=set())
    low: FloatProperty(name="From", precision=3, options=set())
    high: FloatProperty(name="To", precision=3, options=set())
    low_colour: FloatVectorProperty(name="From", **_COLOUR)
    high_colour: FloatVectorProperty(name="To", **_COLOUR)


class LearningSettings(bpy.types.PropertyGroup):
    kind: EnumProperty(
        name="Learn From",
        items=[
            ("OBJECT", "Object", "One object, with values to randomise"),
            ("COLLECTION", "Collection", "Objects of one kind"),
            ("FILES", "Files", "Unposed photos in a folder or a zip, or a rendered family"),
        ],
        options=set(),
    )
    root: PointerProperty(type=bpy.types.Object, name="Object", description="With its children")
    ranges: CollectionProperty(type=Range)
    active_range: IntProperty(name="Value", options=set())
    count: IntProperty(
        name="Variants",
        description="How many random ones to render",
        default=300,
        min=2,
        max=10_000,
        options=set(),
    )
    collection: PointerProperty(
        type=bpy.types.Collection,
        name="Collection",
        description="Each object in it with its children, and each collection in it, is a member",
    )
    side_px: IntProperty(
        name="Pixels",
        description="The side of each render. Finer detail needs more of them, and more minutes",
        default=128,
        min=32,
        max=512,
        options=set(),
    )
    scene_lights: BoolProperty(
        name="Scene Lights",
        description="Bake this scene's world and lights into the model, in place of a soft light",
        options=set(),
    )
    minutes: kinds.minutes("How long to train and find sliders, after the rendering", 10)
    source: kinds.path(
        "Photos", "A folder or zip of aligned photos, or a folder with one folder per object"
    )
    preset: EnumProperty(
        name="Preset",
        items=[
            ("AUTO", "Automatic", "Small; or when fine-tuning, what suits that model"),
            ("small", "Small, 32 px", "Under an hour on a CPU"),
            ("faces", "Faces, 256 px", "Days on several GPUs"),
            ("animals", "Animal Faces, 256 px", "Days on several GPUs"),
            ("cars", "Cars, 256 px", "Seen from all round. Days on several GPUs"),
        ],
        options=set(),
    )
    base: kinds.path("Fine-Tune", "Optional: a StyleNeRF .navinerf file to start from")
    use_minutes: BoolProperty(
        name="Time Limit",
        description="If off, photos are trained on for as long as the preset needs",
        options=set(),
    )
    result: kinds.result()


CLASSES = (Range, LearningSettings)


def attach() -> None:
    types: Any = bpy.types
    types.Scene.navinerf_learning = PointerProperty(type=LearningSettings)


def detach() -> None:
    types: Any = bpy.types
    del types.Scene.navinerf_learning
