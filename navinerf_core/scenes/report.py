"""Pictures of a trained scene: its cameras and rays, and an orbit video."""

import time
from pathlib import Path

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from .. import plots
from ..files import atomic
from ..progress import Progress
from ..rendering import render
from ..sight import camera_rays
from .scene import Scene
from .subject import surface_seen
from .tour import level_frame, touring

_ORBIT_FRAMES, _ORBIT_RATE, _ORBIT_SIDE_PX = 96, 24, 720


@torch.no_grad()
def save_rays(scene: Scene, path: Path) -> None:
    """The cameras, the subject's surface, and a few rays with the samples on them."""
    frame, centre = level_frame(scene.cameras), np.array(scene.layout.centre)
    positions = np.array([camera.position for camera in scene.cameras])
    distance = np.median(np.linalg.norm(positions - centre, axis=1))
    figure, random = Figure((9, 8), layout="constrained"), np.random.default_rng(0)
    axes = figure.add_subplot(projection="3d", computed_zorder=False)

    for camera in scene.cameras[:: -(-len(scene.cameras) // 8)]:
        small = camera.within(28 if scene.layout.method == "classic" else 80)
        points, colours = surface_seen(scene, small)
        kept = ((scene.bounds[0] < points) & (points < scene.bounds[1])).all(-1)
        axes.scatter(*(frame @ points[kept].T), c=colours[kept], s=2, lw=0, depthshade=False)

    edges, size = [], 0.25 * min(np.linalg.norm(positions.std(0)), distance) / len(positions) ** 0.2
    for camera in scene.cameras:
        w, h = camera.width, camera.height
        corners = (
            camera.position + size * camera.rays(np.array([(0, 0), (w, 0), (w, h), (0, h)]))[1]
        )
        edges += [
            (c, other)
            for c, n in zip(corners, np.roll(corners, 1, 0), strict=True)
            for other in (n, camera.position)
        ]
    axes.add_collection(
        Line3DCollection(np.array(edges) @ frame.T, colors="0.25", linewidths=0.5, label="cameras")
    )

    lines, samples = [], []
    for camera in scene.cameras[:: -(-len(scene.cameras) // 3)]:
        pixels = (0.25 + 0.5 * random.random((8, 2))) * (camera.width, camera.height)
        lines += [
            (o, o + 1.3 * distance * way) for o, way in zip(*camera.rays(pixels), strict=True)
        ]
        samples.append(scene.samples(camera_rays(scene, camera, pixels)).cpu().numpy())
    axes.add_collection(
        Line3DCollection(np.array(lines) @ frame.T, colors="C0", linewidths=0.4, label="rays")
    )
    points = np.concatenate(samples)
    points = points[np.linalg.norm(points - centre, axis=1) < distance]
    axes.scatter(*(frame @ points.T), c="C3", s=5, lw=0, depthshade=False, label="samples")
    axes.auto_scale_xyz(*(frame @ positions.T), had_data=True)
    axes.set(aspect="equal", xlabel="X", ylabel="Y", zlabel="Z")
    axes.legend(markerscale=3)
    plots.save(figure, path)


def save_orbit(scene: Scene, path: Path, seconds: float, progress: Progress) -> None:
    """As large as can be rendered in about `seconds`."""
    frames, side = _ORBIT_FRAMES if seconds > 5 else _ORBIT_FRAMES // 4, 32.0
    for _ in range(3):  # small pictures take longer for each pixel
        began = time.perf_counter()
        render(scene, touring(scene, 1, side)[0], antialias=False)
        pace = seconds / frames / (time.perf_counter() - began)
        side = min(max(side * pace**0.5, 16), _ORBIT_SIDE_PX)
    cameras = touring(scene, frames, side)
    with atomic(path) as draft:
        size, rate = (cameras[0].width, cameras[0].height), _ORBIT_RATE * frames / _ORBIT_FRAMES
        video = cv2.VideoWriter(str(draft.absolute()), cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
        try:
            for index, camera in enumerate(cameras):
                progress(index / frames, "Filming the orbit")
                picture = render(scene, camera, antialias=False).over(1)
                video.write((picture[..., ::-1] * 255 + 0.5).astype(np.uint8))
        finally:
            video.release()
