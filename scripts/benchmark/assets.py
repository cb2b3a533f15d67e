"""The heads' shape keys against their fields, and the memory of a large mesh."""

import time

import numpy as np
import trimesh
from scipy.spatial import cKDTree

from addon.wire.messages import Describe, Description, ExtractMesh, ExtractShapeKeys, Subject

from .measuring import Bench, waits

_SAMPLES, _DENSE = 30_000, 1_000_000


def distance(a: trimesh.Trimesh, b: trimesh.Trimesh) -> float:
    """From `a` to `b`. It errs high, by up to the spacing of the samples on `b`."""
    tree = cKDTree(b.sample(_DENSE), balanced_tree=False, compact_nodes=False)
    return float(tree.query(a.sample(_SAMPLES))[0].mean())


def run(bench: Bench) -> None:
    seed = bench.seed
    with bench.server() as (client, memory):
        (took,) = waits(client, [ExtractMesh(Subject("heads"), 512, texture_px=1024)])
        print(f"A textured mesh at 512: {took / 1000:.0f} s and {max(memory) / 1e9:.2f} GB")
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
