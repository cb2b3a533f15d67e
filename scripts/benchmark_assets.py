"""Measures the heads' shape keys against their fields, and the memory of a large mesh.

python -m scripts.benchmark_assets [SCENE.navinerf]
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import cKDTree

from addon.wire.launch import private_server
from addon.wire.messages import Describe, Description, ExtractMesh, ExtractShapeKeys, Subject

from .benchmark import memory_samples, milliseconds

_SAMPLES, _DENSE = 30_000, 1_000_000


def distance(a: trimesh.Trimesh, b: trimesh.Trimesh) -> float:
    """From `a` to `b`. It errs high, by up to the spacing of the samples on `b`."""
    tree = cKDTree(b.sample(_DENSE), balanced_tree=False, compact_nodes=False)
    return float(tree.query(a.sample(_SAMPLES))[0].mean())


def shape_keys(seed: int, device: str) -> None:
    with private_server(sys.executable, device) as (client, _):
        description = client.call(Describe("heads")).reply
        assert isinstance(description, Description)
        edits = [{name: end} for name in description.sliders for end in (-1.0, 1.0)]
        keys = [Subject("heads", seed, sliders=edit) for edit in edits]
        began = time.perf_counter()
        arrays = client.call(ExtractShapeKeys(ExtractMesh(Subject("heads", seed)), keys)).arrays
        print(f"{len(keys)} shape keys of seed {seed}: {time.perf_counter() - began:.0f} s")
        basis = trimesh.Trimesh(arrays["vertices"], arrays["faces"], process=False)
        rows, flipped = [], 0
        for key, shape in zip(keys, arrays["shapes"], strict=True):
            extracted = client.call(ExtractMesh(key)).arrays
            true = trimesh.Trimesh(extracted["vertices"], extracted["faces"], process=False)
            keyed = trimesh.Trimesh(shape, basis.faces, process=False)
            ways = np.array([distance(keyed, true), distance(true, keyed)]) / basis.extents[2]
            rows.append((ways.mean(), *ways, str(key.sliders)))
            flipped += ((keyed.triangles_cross * basis.triangles_cross).sum(1) < 0).sum()
    print(f"Flipped faces: {flipped}. Median distance: {np.median([r[0] for r in rows]):.2%}")
    for mean, there, back, name in sorted(rows, reverse=True)[:3]:
        print(f"{name}: {mean:.2%} ({there:.2%} to the extracted mesh, {back:.2%} from it)")


def large_mesh(model: str, device: str) -> None:
    with (
        private_server(sys.executable, device) as (client, server),
        memory_samples(server.process.pid) as memory,
    ):
        request = ExtractMesh(Subject(model), 512, texture_px=1024)
        seconds = milliseconds(partial(client.call, request)) / 1000
    print(f"{Path(model).stem} at 512, textured: {seconds:.0f} s and {max(memory) / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark_assets", description=__doc__)
    parser.add_argument("scenes", nargs="*", type=Path, metavar="SCENE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    for model in ("heads", *(str(path.absolute()) for path in args.scenes)):
        large_mesh(model, args.device)
    shape_keys(args.seed, args.device)


if __name__ == "__main__":
    main()
