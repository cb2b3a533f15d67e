import json
from pathlib import Path

import pytest

from scripts.batch_options import parse, variants

JOB = {
    "out": "frames é",
    "model": "heads",
    "frames": "1-9, 12",
    "step": 4.0,
    "seeds": [3, "7-8"],
    "size": [32, 48],
    "camera": ["-A", "B, C"],
    "set": {"Lip Colour": 1},
    "sweep": {"smile": "-1:1:3"},
    "transforms": True,
    "background": False,
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_job_file_means_what_its_options_do(tmp_path, encoding):
    (job := tmp_path / "job.json").write_text(json.dumps(JOB, ensure_ascii=False), encoding)
    typed = "--model heads --frames 1..9,12 --step 4 --seeds 7-8,3 --size 32x48 --camera=-A "
    typed += "--sweep smile=-1:1:3 --transforms --no-background"
    rest = ["--camera", "B, C", "--set", "Lip Colour=1", "--out", str(tmp_path / "frames é")]
    assert vars(parse(["--job", str(job)])) == vars(parse(typed.split() + rest)) | {"job": job}


def test_the_command_line_wins_over_the_job_and_its_alternatives(tmp_path):
    (job := tmp_path / "job.json").write_text(json.dumps(JOB))
    args = parse(["--job", str(job), "--out", "x", "--animation", "--seed", "0", "--views", "2"])
    assert (args.out, args.frames, args.seeds, args.camera) == (Path("x"), None, None, None)
    assert [(v.folder, v.seed) for v in variants(args)] == [(f"smile={n}", 0) for n in (-1, 0, 1)]


def test_a_variant_has_the_same_folder_in_any_split():
    whole, one = (parse(f"--out x --seeds {s} --sweep a=0:1:4".split()) for s in ("0-2", "1"))
    assert variants(whole)[4:8] == variants(one)
    assert variants(one)[1].folder == "seed=1,a=0.3333"


@pytest.mark.parametrize(
    ("options", "job", "cause"),
    [
        ("--frames 9-1", "{}", "not like"),
        ("--frames 1-999999", "{}", "up to 100,000"),
        ("--part 0/2", "{}", "not like"),
        ("--sweep a=0:nan:3", "{}", "not like"),
        ("--seeds 0-999 --sweep a=0:1:999", "{}", "the limit is"),
        ("--seeds 1 --mesh a.glb", "{}", "one file"),
        ("", '{"frame": 1}', "no option 'frame'"),
        ("", '{"seed": 1, "seed": 2}', "twice"),
        ("", r'{"out": "C:\shots"}', "escape"),
        ("", "[]", "must be an object"),
        pytest.param("", "[" * 100_000, "recursion", id="deep"),
    ],
)
def test_a_mistake_is_named(tmp_path, capsys, options, job, cause):
    (tmp_path / "job.json").write_text(job)
    with pytest.raises(SystemExit, match="2"):
        parse(["--out", "x", "--job", str(tmp_path / "job.json"), *options.split()])
    assert cause in capsys.readouterr().err
