import json
import math

import numpy as np
import pytest
from PIL import Image

from navinerf_core.errors import InputError
from navinerf_core.transforms_json import read_frames

POSE = {"transform_matrix": np.eye(4).tolist()}


def read(folder, content, encoding="utf-8"):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    (folder / "transforms.json").write_text(text, encoding=encoding)
    return read_frames(folder / "transforms.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_size_comes_from_a_picture_named_as_on_windows(tmp_path, encoding):
    (tmp_path / "é").mkdir()
    Image.new("RGB", (40, 30)).save(tmp_path / "é" / "r.0.png")
    content = {"camera_angle_x": math.pi / 2, "frames": [POSE | {"file_path": ".\\é\\r.0"}]}
    camera = read(tmp_path, content, encoding)[0].camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((20, 20, 20, 15))


def test_a_frames_own_lens_wins(tmp_path):
    own = POSE | {"w": 10.0, "fl_x": 7, "cx": 0}
    frames = read(tmp_path, {"w": 40, "h": 30, "fl_x": 50, "fl_y": 60, "frames": [POSE, own]})
    found = [(f.camera.width, f.camera.fx, f.camera.fy, f.camera.cx) for f in frames]
    assert found == [(40, 50, 60, 20), (10, 7, 7, 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"frames": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ({"frames": []}, "frames"),
        ({"fl_x": 1, "frames": [POSE]}, "Add `w` and `h`"),
        ({"w": 4, "h": 4, "frames": [POSE]}, "Add `fl_x`"),
        ({"w": 4, "h": 4, "camera_angle_x": 40, "frames": [POSE]}, "camera_angle_x"),
        ({"w": 4, "h": 4, "fl_x": 1, "frames": [POSE, {}]}, "frames.1.transform_matrix"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)
