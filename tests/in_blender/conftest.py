import os

import bpy
import pytest
from blender import PACKAGE, module


@pytest.fixture(scope="session", autouse=True)
def installed():
    bpy.ops.extensions.package_install_files(
        filepath=os.environ["NAVINERF_ZIP"], repo="user_default", enable_on_install=True
    )
    assert PACKAGE in bpy.context.preferences.addons
    yield
    bpy.ops.preferences.addon_disable(module=PACKAGE)


@pytest.fixture(autouse=True)
def scene(installed, tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.render.resolution_x = scene.render.resolution_y = 48
    scene.navinerf.folder = str(tmp_path / "renders")
    return scene


@pytest.fixture
def head(scene):
    assert bpy.ops.navinerf.add_model() == {"FINISHED"}
    return bpy.context.object


@pytest.fixture
def camera(head):
    """The scene's camera, which faces the head."""
    bpy.ops.navinerf.add_orbit_rig(count=1)
    return bpy.context.scene.camera


@pytest.fixture
def own_server(monkeypatch, tmp_path):
    """The add-on's link, in a home where no server is running."""
    link = module("link").link
    link.stop()
    monkeypatch.setenv("NAVINERF_HOME", str(tmp_path / "home"))
    yield link
    link.stop()
