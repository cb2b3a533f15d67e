"""Carries out requests: keeps models loaded and calls the core."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from addon.wire import messages
from addon.wire.framing import Arrays
from addon.wire.messages import Reply, Request, Subject, View
from navinerf_core import mesh_file
from navinerf_core.cameras import Camera, framing
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.capture.printing import save_pages
from navinerf_core.capture.shots import remarks
from navinerf_core.devices import device_name
from navinerf_core.errors import InputError
from navinerf_core.fields import Cropped, Field
from navinerf_core.files import check_writable
from navinerf_core.limits import DEFAULT_TRUNCATION
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.models import Model
from navinerf_core.progress import Progress, portion
from navinerf_core.rendering import composite, render
from navinerf_core.scenes import training
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.tour import level_frame, touring

from .shelf import Shelf

Result = tuple[Reply, Arrays]

_TOUR_STOPS = 72


class Workshop:
    """Previews and jobs each have a thread, so that scrubbing goes on during a long job."""

    def __init__(self, device: torch.device) -> None:
        self.device_name = device_name(device)
        self.previews = ThreadPoolExecutor(1, "preview")
        self.jobs = ThreadPoolExecutor(1, "job")
        self._device, self._models = device, Shelf(device)

    def close(self) -> None:
        self.previews.shutdown(cancel_futures=True)
        self.jobs.shutdown(cancel_futures=True)

    def warm_up(self) -> None:
        """Compile the kernels before the first client waits for them."""
        field = self._field(Subject("heads"))
        render(field, framing(field.bounds, size=(32, 32)))

    def perform(self, request: Request, progress: Progress, go_live: Callable[[], None]) -> Result:
        match request:
            case messages.Describe():
                return self._describe(request.model), {}
            case messages.DescribeCapture():
                return self._describe_capture(request), {}
            case messages.TrainScene():
                self._train(request, progress, go_live)
                return messages.Done(), {}
            case messages.PrintTags():
                save_pages(_absolute(request.path))
                return messages.Done(), {}
            case messages.Preview():
                camera, field = _camera(request.view), self._field(request.subject)
                picture = render(field, camera, request.refined, progress)
                return messages.Done(), {"rgba": picture.rgba8(), "depth": picture.depth}
            case messages.Render():
                self._render(request, progress)
                return messages.Done(), {}
            case messages.ExtractMesh():
                return messages.Done(), self._mesh(request, progress)
        raise InputError(f"{type(request).__name__} is allowed only as the first request.")

    def _describe(self, name: str) -> messages.Description:
        model = self._models.get(name)
        if isinstance(model, Scene):
            return messages.Description(model.kind, model.bounds.tolist(), 0, [], "")
        return messages.Description(
            model.generator.kind,
            model.generator.bounds.tolist(),
            DEFAULT_TRUNCATION,
            [slider.name for slider in model.sliders],
            model.slider_set,
        )

    def _render(self, request: messages.Render, progress: Progress) -> None:
        cameras = [_camera(layer.view) for layer in request.layers]
        size = (request.width, request.height)
        if any((camera.width, camera.height) != size for camera in cameras):
            raise InputError("Each layer's view must have the render's size.")
        path = _absolute(request.path)
        check_writable(path)
        shares = np.linspace(0, 1, len(cameras) + 1).tolist()
        pictures = (
            render(self._field(layer.subject), camera, True, portion(progress, start, end))
            for layer, camera, start, end in zip(
                request.layers, cameras, shares, shares[1:], strict=False
            )
        )
        composite(pictures, *size).save(path)

    def _mesh(self, request: messages.ExtractMesh, progress: Progress) -> Arrays:
        settings = MeshSettings(
            request.resolution, request.threshold, request.crop, request.min_island
        )
        path = _absolute(request.path) if request.path is not None else None
        if path:
            mesh_file.check_path(path)
        mesh = extract(self._field(request.subject), settings, progress)
        if path:
            mesh_file.save(mesh, path)
            return {}
        return {"vertices": mesh.vertices, "faces": mesh.faces, "colours": mesh.colours}

    def _train(
        self, request: messages.TrainScene, progress: Progress, go_live: Callable[[], None]
    ) -> None:
        if not 0 < request.minutes < math.inf:
            raise InputError(f"Training needs a positive number of minutes, not {request.minutes}.")
        source, out = _absolute(request.source), _absolute(request.path)
        calibration = _absolute(request.calibration) if request.calibration else None
        settings = PoseSettings(calibration, request.tag_size_m)
        capture = training.capture_for(source, out, settings, portion(progress, 0, 0.1))
        with self._models.training(out) as offer:

            def show(scene: Scene) -> None:
                offer(scene)
                go_live()

            rest = portion(progress, 0.1, 1)
            training.train(capture, out, request.minutes, "fast", self._device, rest, show)

    def _describe_capture(self, request: messages.DescribeCapture) -> messages.Captured:
        scene = self._models.get(request.model)
        if not isinstance(scene, Scene):
            raise InputError(f"{request.model} is a generator, and was not made from photos.")
        layout, folder = scene.layout, training.photos_of(Path(request.model))
        return messages.Captured(
            [viewpoint.name for viewpoint in layout.viewpoints],
            [str(folder / Path(viewpoint.copy_name).name) for viewpoint in layout.viewpoints],
            [camera.fields() for camera in scene.cameras],
            [camera.fields() for camera in touring(scene, _TOUR_STOPS, 1000)],
            level_frame(scene.cameras).tolist(),
            scene.extent.tolist(),
            remarks(layout.notes, layout.dropped),
            len(layout.dropped),
        )

    def _field(self, subject: Subject) -> Field:
        model = self._models.get(subject.model)
        if isinstance(model, Scene) and subject.sliders:
            raise InputError(f"{subject.model} is a scene, which has no sliders.")
        field = model if isinstance(model, Scene) else _generated(model, subject)
        return Cropped(field, subject.crop) if subject.crop else field


def _generated(model: Model, subject: Subject) -> Field:
    if subject.slider_set not in (None, model.slider_set):
        raise InputError(
            f"The sliders of {subject.model} are not the ones this object was set up with. "
            "Restore that file, or press Reload Model."
        )
    truncation = DEFAULT_TRUNCATION if subject.truncation is None else subject.truncation
    styles = model.edit(model.sample(subject.seed, truncation), subject.sliders)
    return model.generator.field(styles)


def _camera(view: View) -> Camera:
    lens = asdict(view)
    return Camera(np.array(lens.pop("world_from_camera")), **lens)


def _absolute(path: str) -> Path:
    if not Path(path).is_absolute():
        raise InputError(f"{path!r} must be an absolute path: the server has its own folder.")
    return Path(path)
