"""An artist with only Blender and the zip."""

import os
import subprocess
import time

import psutil

PRELUDE = """
import bpy, sys
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default")
link = sys.modules["bl_ext.user_default.navinerf.link"]
"""
FIRST_TRY = """
ops = bpy.ops.navinerf
for operator, cause in (ops.add_model, "Press Set Up"), (ops.set_up, "online"):
    try:
        sys.exit(f"It worked: {operator()}")
    except RuntimeError as error:
        assert cause in str(error)
bpy.context.preferences.system.use_online_access = True
bpy.ops.navinerf.set_up()
"""
SECOND_TRY = """
assert not link.has_server()
bpy.context.preferences.system.use_online_access = True
bpy.ops.navinerf.set_up()
bpy.ops.navinerf.add_model()
bpy.context.object.navinerf.resolution = 32
bpy.context.object.navinerf.use_texture = True
bpy.ops.navinerf.make_mesh()
print("Server:", link.link._server.process.pid, flush=True)

with sys.modules["bl_ext.user_default.navinerf.environment"].SOURCE.open("ab") as source:
    source.write(b"a newer add-on")
assert not link.has_server()
"""


def test_set_up_recovers_from_a_kill_and_its_server_ends_with_blender(
    need, bpy_python, extension_zip, tmp_path
):
    need(os.environ.get("NAVINERF_TORCH_INDEX"), "NAVINERF_TORCH_INDEX names no index of PyTorch")
    home = tmp_path / "hôme of mine"
    env = os.environ | {"NAVINERF_HOME": str(home), "BLENDER_USER_RESOURCES": str(tmp_path)}
    env |= {"NAVINERF_PYTHON": "", "PATH": os.defpath}

    def blender(code):
        command = [bpy_python("4.5"), "-c", PRELUDE + code, extension_zip]
        return psutil.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    with blender(FIRST_TRY) as first:
        while not any(home.glob("envs/*/lib/*/site-packages/torch")):
            assert first.poll() is None
            time.sleep(0.05)
        for process in (*first.children(recursive=True), first):
            process.kill()

    with blender(SECOND_TRY) as second:
        output = second.communicate(timeout=800)[0]
        assert second.returncode == 0, output
    assert [path.parent for path in home.glob("envs/*/ready")] == list(home.glob("envs/*"))
    server, deadline = int(output.partition("Server:")[2].split()[0]), time.monotonic() + 30
    while psutil.pid_exists(server) and psutil.Process(server).status() != "zombie":
        assert time.monotonic() < deadline
        time.sleep(0.05)
