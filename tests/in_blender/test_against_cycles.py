"""Cycles renders the head's mesh and the add-on renders its field. The two must lie together."""

import bpy
import numpy as np
import pytest
from blender import activate, cycles, still

SHIFT = {"shift_x": 0.13, "shift_y": -0.08}
# name: (resolution, pixel aspect, camera settings)
CAMERAS = {
    "auto, landscape": ((128, 80), (1, 1), {}),
    "auto, portrait, shift": ((80, 128), (1, 1), SHIFT),
    "horizontal, portrait, shift": ((80, 128), (1, 1), {"sensor_fit": "HORIZONTAL", **SHIFT}),
    "vertical, landscape, shift": ((128, 80), (1, 1), {"sensor_fit": "VERTICAL", **SHIFT}),
    "vertical, portrait": ((81, 127), (1, 1), {"sensor_fit": "VERTICAL", "sensor_height": 40}),
    "wide pixels turn the fit": ((90, 110), (2, 1), SHIFT),
    "tall pixels": ((128, 80), (1, 1.4), {"sensor_fit": "VERTICAL", **SHIFT}),
    "orthographic": ((128, 80), (1, 1), {"type": "ORTHO"}),
    "orthographic, portrait, shift": ((80, 128), (1, 1.3), {"type": "ORTHO", **SHIFT}),
    "orthographic, vertical": ((128, 80), (1, 1), {"type": "ORTHO", "sensor_fit": "VERTICAL"}),
}


def worst_gap_px(ours, theirs):
    """How far apart the outlines are: on average, and at their top, bottom, left and right."""
    gaps = [np.abs(ours - theirs).sum() / np.hypot(*np.gradient(theirs)).sum()]
    for axis in (0, 1):
        shares = np.array([0.02, 0.5, 0.98])
        totals = [alpha.sum(axis).cumsum() / alpha.sum() for alpha in (ours, theirs)]
        places = [np.interp(shares, total, range(len(total))) for total in totals]
        gaps.append(np.abs(places[0] - places[1]).max())
    return max(gaps)


def mesh_of(head):
    activate(head)
    head.navinerf.resolution = 160
    bpy.ops.navinerf.make_mesh()
    return bpy.context.object


def test_every_kind_of_camera_holds_within_half_a_pixel(scene, head, camera, tmp_path):
    parent = bpy.data.objects.new("Parent", None)
    scene.collection.objects.link(parent)
    parent.scale, head.parent = (1.2, 1, 0.9), parent  # with the turn below, a shear
    head.location, head.rotation_euler, head.scale = (0.03, 0, 0.01), (0.2, 0.3, 0.9), (-1, 1, 1)
    camera.scale, camera.rotation_euler.y = (2, 3, 4), 0.1
    mesh_of(head)
    gaps, render = {}, scene.render
    for name, (size, aspect, settings) in CAMERAS.items():
        camera.data = bpy.data.cameras.new(name)
        for setting, value in ({"lens": 55, "ortho_scale": 0.7} | settings).items():
            setattr(camera.data, setting, value)
        render.resolution_x, render.resolution_y = 2 * size[0], 2 * size[1]
        render.resolution_percentage = 50
        render.pixel_aspect_x, render.pixel_aspect_y = aspect
        ours, theirs = still()[..., 3], cycles(tmp_path / "cycles.png")[..., 3]
        assert 0.04 < theirs.mean() < 0.7
        gaps[name] = worst_gap_px(ours, theirs)
    assert worst_gap_px(np.roll(ours, 1, 0), theirs) > 0.5  # the measure does notice
    print(f"worst gap to Cycles: {max(gaps.values()):.2f} px")
    assert gaps == pytest.approx(dict.fromkeys(CAMERAS, 0), abs=0.5)


def test_the_meshs_material_has_the_fields_colours(scene, head, camera, tmp_path):
    tree = mesh_of(head).active_material.node_tree
    nodes = {node.type: node for node in tree.nodes}
    colour = nodes["BSDF_PRINCIPLED"].inputs["Base Color"].links[0].from_socket
    tree.links.new(colour, nodes["OUTPUT_MATERIAL"].inputs["Surface"])
    ours, theirs = still(), cycles(tmp_path / "cycles.png")
    solid = theirs[..., 3] == 1
    assert np.abs(ours - theirs)[solid, :3].mean() < 0.025
