"""bpy has no window, so this checks what it can of the panel and the viewport in each release."""

import re
from pathlib import Path

import bpy
import gpu
import numpy as np
import pytest
from blender import module, still
from mathutils import Matrix


def test_the_panels_icons_exist():
    known = bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items.keys()
    sources = Path(module("panels").__file__).parent.glob("*.py")
    used = set(re.findall(r'icon="(\w+)"', "".join(path.read_text("utf-8") for path in sources)))
    assert used and used <= set(known)


@pytest.mark.skipif(not hasattr(gpu, "init"), reason="this bpy cannot draw without a window")
def test_the_viewports_shader_draws_the_render_at_its_depth(scene, head, camera):
    expected, depsgraph = still(), bpy.context.evaluated_depsgraph_get()
    view = module("stage").camera_view(camera, scene, depsgraph, Matrix())
    request = module("wire.messages").Preview(
        "", module("fields").subject_of(head, depsgraph), view, refined=True
    )
    arrays = module("link").link.client.call(request).arrays
    projection = camera.calc_matrix_camera(depsgraph, x=48, y=48)

    gpu.init()
    frame = module("previews").Frame(view, arrays)
    billboard = module("billboard").Billboard(frame, head.navinerf.low, head.navinerf.high)
    with gpu.types.GPUOffScreen(48, 48, format="RGBA32F").bind():
        target = gpu.state.active_framebuffer_get()
        target.clear(color=(0, 0, 0, 0), depth=1)
        billboard.draw(projection @ camera.matrix_world.inverted())
        colour = np.array(target.read_color(0, 0, 48, 48, 4, 0, "FLOAT").to_list())
        depth = np.array(target.read_depth(0, 0, 48, 48).to_list())

    solid = expected[..., 3] == 1
    np.testing.assert_allclose(colour[..., 3], expected[..., 3], atol=0.03)
    np.testing.assert_allclose(colour[solid, :3] ** (1 / 2.2), expected[solid, :3], atol=0.04)
    distance = projection[2][3] / (2 * depth - 1 + projection[2][2])
    np.testing.assert_allclose(distance[solid], arrays["depth"][::-1][solid], atol=1e-3)
