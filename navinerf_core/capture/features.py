"""Cameras from the features that photos share, by COLMAP's incremental mapper."""

import itertools
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pycolmap
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2, vq

from ..cameras import Camera
from ..devices import CPU_THREADS
from ..progress import Progress, portion
from . import colmap_files
from .lenses import Lens, constrained_terms

_SIDE_PX = 1024  # features are found at this size, on 8 threads at most, to bound memory
_THREADS = min(CPU_THREADS, 8)
_FEATURES = 3000
_ENOUGH = 0.9  # of the photos; if fewer get a camera, more pairs are tried
_WORDS = 32


class Picture(NamedTuple):
    path: Path  # all are in one folder, as are their masks
    size: tuple[int, int]
    lens_name: str
    lens: Lens


class _Effort(NamedTuple):
    neighbours: int  # each photo is matched with this many that follow it
    look_alikes: int  # and with this many of the most alike
    mapper: dict[str, Any]


_EFFORTS = (
    _Effort(3, 7, {}),
    _Effort(
        8, 40, {"init_min_tri_angle": 4, "init_min_num_inliers": 50, "abs_pose_min_num_inliers": 20}
    ),
)


def reconstruct(
    pictures: Sequence[Picture], masks: Path, work: Path, progress: Progress
) -> tuple[list[Camera | None], NDArray[np.float64]]:
    """Each picture's camera, if it is in the largest model, and that model's points [N, 3]."""
    database, names = work / "features.db", [picture.path.name for picture in pictures]
    _extract(pictures, masks, database, portion(progress, 0, 0.3))
    likeness = _likeness(database, names)
    best, matched = pycolmap.Reconstruction(), set[tuple[int, int]]()
    for effort, (start, end) in zip(_EFFORTS, ((0.3, 0.85), (0.85, 1)), strict=True):
        part = portion(progress, start, end)
        pairs = _pairs(likeness, effort) - matched
        matched |= pairs
        _match(
            [f"{names[a]} {names[b]}" for a, b in sorted(pairs)], database, portion(part, 0, 0.5)
        )
        models = _map(pictures, database, effort, portion(part, 0.5, 1))
        best = max([best, *models], key=lambda model: model.num_reg_images())
        if best.num_reg_images() >= _ENOUGH * len(pictures):
            break
    if best.num_reg_images():
        _fit_distortion(best)
    cameras = colmap_files.cameras(best)
    points = np.reshape([point.xyz for point in best.points3D.values()], (-1, 3))
    return [cameras.get(name) for name in names], points


def _extract(pictures: Sequence[Picture], masks: Path, database: Path, progress: Progress) -> None:
    groups: dict[tuple[str, tuple[int, int]], list[Picture]] = {}
    for picture in pictures:
        groups.setdefault((picture.lens_name, picture.size), []).append(picture)
    options = pycolmap.FeatureExtractionOptions(max_image_size=_SIDE_PX, num_threads=_THREADS)
    options.sift.max_num_features = _FEATURES
    done = 0
    for group in groups.values():
        lens, (width, height) = group[0].lens, group[0].size
        camera = pycolmap.Camera(
            model="RADIAL",
            width=width,
            height=height,
            params=[
                lens.focal * math.hypot(width, height),
                width / 2,
                height / 2,
                lens.k1,
                lens.k2,
            ],
            has_prior_focal_length=lens.known,
        )
        with pycolmap.Database.open(database) as opened:
            number = opened.write_camera(camera)
        reader = pycolmap.ImageReaderOptions(existing_camera_id=number, mask_path=masks)
        for first in range(0, len(group), 3 * _THREADS):
            progress(done / len(pictures), "Finding features")
            names = [picture.path.name for picture in group[first : first + 3 * _THREADS]]
            pycolmap.extract_features(
                database,
                group[0].path.parent,
                names,
                reader_options=reader,
                extraction_options=options,
            )
            done += len(names)


def _likeness(database: Path, names: list[str]) -> NDArray[np.float32]:
    """[N, N] from VLAD: each photo's features, as offsets from a few typical ones."""
    with pycolmap.Database.open(database) as opened:
        numbers = {image.name: image.image_id for image in opened.read_all_images()}
        marks = [np.array(opened.read_descriptors(numbers[name]).data[-500:]) for name in names]
    every = np.concatenate([each.reshape(-1, 128) for each in marks])
    summaries = np.zeros((len(names), _WORDS, 128), np.float32)
    if len(every) > _WORDS:
        sample = every[:: -(-len(every) // 20_000)].astype(np.float32)
        with warnings.catch_warnings(action="ignore"):  # a word that is left unused does no harm
            words, _ = kmeans2(sample, sample[:: len(sample) // _WORDS][:_WORDS], minit="matrix")
        for summary, own in zip(summaries, marks, strict=True):
            if len(own):
                nearest = vq(own.astype(np.float32), words)[0]
                np.add.at(summary, nearest, own - words[nearest])
    summaries /= np.linalg.norm(summaries, axis=2, keepdims=True) + 1e-6
    flat = summaries.reshape(len(names), -1)
    return flat @ flat.T


def _pairs(likeness: NDArray[np.float32], effort: _Effort) -> set[tuple[int, int]]:
    pairs = set()
    for a, row in enumerate(likeness):
        following = range(a + 1, min(a + 1 + effort.neighbours, len(row)))
        alike = [b for b in np.argsort(-row).tolist() if abs(a - b) > effort.neighbours]
        pairs |= {(min(a, b), max(a, b)) for b in (*following, *alike[: effort.look_alikes])}
    return pairs


def _match(pairs: list[str], database: Path, progress: Progress) -> None:
    listing = database.with_name("pairs.txt")
    options = pycolmap.FeatureMatchingOptions(num_threads=_THREADS)
    for first in range(0, len(pairs), 25 * _THREADS):
        progress(first / len(pairs), "Matching the photos")
        listing.write_text("\n".join(pairs[first : first + 25 * _THREADS]) + "\n")
        pairing = pycolmap.ImportedPairingOptions(match_list_path=listing)
        pycolmap.match_image_pairs(database, options, pairing)


def _map(
    pictures: Sequence[Picture], database: Path, effort: _Effort, progress: Progress
) -> list[pycolmap.Reconstruction]:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=_THREADS,
        random_seed=0,
        min_model_size=3,
        max_num_models=5,
        extract_colors=False,
        ba_refine_extra_params=False,
        ba_global_frames_ratio=1.3,
        ba_global_points_ratio=1.3,
        mapper=effort.mapper,
    )
    placed = itertools.count(2)
    models = pycolmap.incremental_mapping(
        database,
        pictures[0].path.parent,
        database.with_name("models"),
        options,
        next_image_callback=lambda: progress(
            min(1, next(placed) / len(pictures)), "Placing the cameras"
        ),
    )
    return list(models.values())


def _fit_distortion(model: pycolmap.Reconstruction) -> None:
    """If the features of every lens reach far enough out to constrain it."""
    radii: dict[int, list[NDArray[np.float64]]] = {}
    for image in map(model.image, model.reg_image_ids()):
        half = np.array([image.camera.width, image.camera.height]) / 2
        pixels = np.reshape([point.xy for point in image.get_observation_points2D()], (-1, 2))
        radii.setdefault(image.camera_id, []).append(np.hypot(*(pixels - half).T) / np.hypot(*half))
    if all(constrained_terms(np.concatenate(each)) == 2 for each in radii.values()):
        options = pycolmap.BundleAdjustmentOptions(print_summary=False)
        options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
        options.ceres.solver_options.max_num_iterations = 25
        config = pycolmap.BundleAdjustmentConfig()
        for number in model.reg_image_ids():
            config.add_image(number)
        config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
        pycolmap.create_default_bundle_adjuster(options, config, model).solve()
