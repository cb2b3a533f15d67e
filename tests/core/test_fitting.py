"""Fitting either kind of generator to one picture."""

import numpy as np
import pytest
import torch
from PIL import Image

from navinerf_core import latent_file, model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.fitting import aligned
from navinerf_core.fitting.picture import fit
from navinerf_core.metrics import psnr
from navinerf_core.progress import silent
from navinerf_core.rendering import render


def test_a_photo_on_a_wall_gives_the_subject_from_elsewhere_and_the_camera(heads, tmp_path):
    field, centre = heads.generator.field(heads.sample(11, 1)), (0.02, 0, 0.03)
    taken, elsewhere = (look_at(centre, 0.4, turn, 12, (96, 72), 30) for turn in (-50, -20))
    photo, latent, camera = (str(tmp_path / name) for name in ("é 1.jpg", "a.npz", "a.json"))
    Image.fromarray(np.uint8(255 * render(field, taken).over(0.75))).save(photo, quality=97)
    assert main(["fit", "heads", photo, "--out", latent, "--camera", camera, "--minutes", "5"]) == 0

    fitted = heads.generator.field(latent_file.load(tmp_path / "a.npz", heads.generator)[0])
    assert (
        psnr(np.square(render(fitted, elsewhere).over(1) - render(field, elsewhere).over(1)).mean())
        > 28
    )
    assert (
        main(["render", "heads", "--latent", latent, "--cameras", camera, "--out", str(tmp_path)])
        == 0
    )
    assert (
        np.abs(
            np.array(Image.open(tmp_path / "0000.png"))[..., 3] / 255
            - render(field, taken).rgba[..., 3]
        ).mean()
        < 0.01
    )


def test_stylenerf_is_fitted_with_its_background(ball_model, tmp_path, device, monkeypatch):
    monkeypatch.setattr(aligned, "_MOST_STEPS", 60)
    monkeypatch.setattr(aligned, "_CANDIDATES", 10)
    model = model_file.load(ball_model, device)
    generator, camera = model.generator, model.generator.camera(15, (64, 64))
    wanted = render(generator.field(model.sample(3), model.background(3)), camera)
    wanted.save(tmp_path / "a.png")
    usual = render(generator.field(model.sample(0, 0), model.background(0, 0)), camera)
    found = fit(generator, tmp_path / "a.png", 5, silent)
    assert found.psnr_db > psnr(np.square(usual.over(1) - wanted.over(1)).mean()) + 6
    latent_file.save(tmp_path / "a.npz", found.styles, found.background, found.camera)
    text = latent_file.as_text(*latent_file.load(tmp_path / "a.npz", generator))
    torch.testing.assert_close(
        latent_file.from_text(text, generator), (found.styles, found.background)
    )


@pytest.mark.parametrize(
    ("picture", "cause"),
    [(Image.new("RGBA", (40, 40)), "clear all over"), (Image.new("RGB", (40, 4)), "under 16")],
)
def test_a_picture_of_nothing_is_refused(heads, tmp_path, picture, cause):
    picture.save(tmp_path / "a.png")
    with pytest.raises(InputError, match=cause):
        fit(heads.generator, tmp_path / "a.png", 1, silent)


def test_a_blank_wall_and_no_time_still_give_a_subject(heads, tmp_path):
    Image.new("RGB", (40, 40), "grey").save(tmp_path / "a.png")
    assert fit(heads.generator, tmp_path / "a.png", 0.001, silent).styles.isfinite().all()


@pytest.mark.parametrize("text", ["AAAA", "not base64", "AAAAAAAAAAAAAAAA"])
def test_a_damaged_or_foreign_latent_is_refused(heads, text):
    with pytest.raises(InputError, match="Fit it again"):
        latent_file.from_text(text, heads.generator)
