"""Runs tests/in_blender in each release of bpy, on the built zip and against a real server."""

import os
import subprocess

import numpy as np
import pytest

from navinerf_core.generators.compact.views import read_views
from scripts.run import BLENDERS, ROOT


@pytest.mark.parametrize("release", BLENDERS)
def test_the_extension(
    release, bpy_python, extension_zip, server, ball_photos, ball_scene, ball_checkpoint, tmp_path
):
    settings = {"NAVINERF_ZIP": str(extension_zip), "BLENDER_USER_RESOURCES": str(tmp_path)}
    settings |= {"BALL_PHOTOS": str(ball_photos), "BALL_SCENE": str(ball_scene)}
    settings["BALL_CHECKPOINT"] = str(ball_checkpoint)
    settings["BOX_MODEL"] = str(tmp_path / "box")
    subprocess.run(
        [bpy_python(release), "-m", "pytest", "-q", f"--basetemp={tmp_path / 'tests'}"],
        cwd=ROOT / "tests" / "in_blender",
        env=os.environ | settings,
        check=True,
        timeout=900,
    )
    views = read_views(tmp_path / "box_files" / "views" / "00001")
    points = np.concatenate([view.points()[view.solid] for view in views])
    outside = (np.abs(points - (0, 0, 0.8)) - (0.8, 0.5, 0.5)).max(1)
    assert len(points) > 1000 and np.abs(outside).max() < 0.005
