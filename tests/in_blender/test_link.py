import sys

import bpy
import numpy as np
import pytest
from blender import PACKAGE, still


def test_a_server_starts_on_demand_again_after_a_kill_and_ends_when_stopped(own_server):
    bpy.ops.navinerf.add_model()
    bpy.ops.navinerf.add_orbit_rig(count=1)
    before, first = still(), own_server._server.process
    first.kill()
    first.wait()
    np.testing.assert_array_equal(still(), before)
    second = own_server._server.process
    assert own_server.status.startswith("Connected")
    bpy.ops.navinerf.server(action="STOP")
    assert second.wait(30) == 0


@pytest.mark.parametrize(
    ("python", "cause"), [("/no/python", "could not be run"), (None, "No module named server")]
)
def test_a_wrong_python_is_named(own_server, python, cause):
    preferences = bpy.context.preferences.addons[PACKAGE].preferences
    preferences.python = python or sys.executable
    try:
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.navinerf.add_model()
    finally:
        preferences.python = ""
