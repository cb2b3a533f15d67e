"""Files of every format version open whole, and a damaged one gets an error and nothing worse."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from navinerf_core import model_file, slider_file, tensor_file
from navinerf_core.errors import InputError
from navinerf_core.models import Model
from navinerf_core.rendering import render

FILES = Path(__file__).parents[1] / "files"
KINDS = ("compact", "stylenerf", "scene")
STORED = [
    FILES / f"{k}_{v}.navinerf" for k in KINDS for v in range(1, tensor_file.FORMAT_VERSION + 1)
]


def picture(model):
    if not isinstance(model, Model):
        return render(model, model.cameras[0].resized(48, 36)).rgba8()
    styles = model.edit(model.sample(3), {slider.name: 0.5 for slider in model.sliders})
    field = model.generator.field(styles, model.background(3))
    return render(field, model.generator.camera(20, (48, 36))).rgba8()


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_model_shows_what_it_did(path):
    expected = np.asarray(Image.open(path.with_suffix(".png")), float)
    assert expected.std() > 20 and np.abs(picture(model_file.load(path)) - expected).mean() < 0.5


def test_a_stored_slider_set_still_fits_its_model():
    model = slider_file.load(
        FILES / "compact_1.sliders", model_file.load(FILES / "compact_1.navinerf")
    )
    assert [slider.name for slider in model.sliders] == ["größe"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_fuzzed_model_loads_or_is_refused(path, tmp_path):
    """Most rounds put a wild value in the header, as random bytes seldom get past its parser."""
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    end = 8 + int.from_bytes(whole[:8], "little")
    header = whole[8:end].decode()
    numbers = [match.span() for match in re.finditer(r"(?<=[:,\[])-?\d[\d.e-]*", header)]
    described = header.index('"navinerf"'), header.index("licence")
    numbers += 9 * [span for span in numbers if described[0] < span[0] < described[1]][:60]
    wild = ("0", "-1", "1", "2", "1e30", "1e-30", "999999999999", "null", "[]", "NaN", "0.5")
    for attempt in range(rounds := int(os.environ.get("NAVINERF_FUZZ", 300))):
        if attempt % 4:
            first, last = numbers[rng.integers(len(numbers))]
            text = (header[:first] + rng.choice(wild) + header[last:]).encode()
            data = len(text).to_bytes(8, "little") + text + whole[end:]
        else:
            spoiled = np.frombuffer(whole, np.uint8).copy()
            spoiled[rng.integers(len(whole), size=8)] = rng.integers(256, size=8)
            data = spoiled[: rng.integers(4 * len(whole))].tobytes()
        (tmp_path / "m").write_bytes(data)
        try:
            model_file.load(tmp_path / "m")
        except InputError:
            refused += 1
    assert 0 < refused < rounds
