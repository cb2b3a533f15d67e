"""Carries out requests: keeps models loaded and calls the core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from addon.wire import messages
from addon.wire.framing import Arrays
from addon.wire.messages import Reply, Request, Subject, View
from navinerf_core import mesh_file, model_file
from navinerf_core.cameras import Camera, framing
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.capture.printing import save_pages
from navinerf_core.capture.shots import remarks
from navinerf_core.devices import device_name
from navinerf_core.errors import InputError
from navinerf_core.fields import Cropped, Field
from navinerf_core.files import check_writable
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.models import Model
from navinerf_core.progress import Progress, portion
from navinerf_core.rendering import Picture, composite, render
from navinerf_core.scenes import training
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.tour import level_frame, touring

from . import generators
from .checks import absolute, positive_minutes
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
            case messages.DescribeViewing():
                return generators.describe_viewing(self._generator(request.model)), {}
            case messages.DescribeSliders():
                return generators.describe(self._generator(request.model), request.path), {}
            case messages.Preview():
                camera, field = _camera(request.view), self._field(request.subject)
                picture = render(field, camera, request.refined, progress)
                arrays: Arrays = {"rgba": picture.rgba8(), "depth": picture.depth}
                return _done(field.caution(camera)), arrays
            case messages.Render():
                return self._render(request, progress), {}
            case messages.ExtractMesh():
                return messages.Done(), self._mesh(request, progress)
            case messages.TrainScene():
                self._train(request, progress, go_live)
            case messages.Import():
                generators.import_model(request, self._device, progress)
            case messages.Discover():
                generators.discover_set(self._generator(request.model), request, progress)
            case messages.SaveSliders():
                generators.save_set(self._generator(request.model), request)
            case messages.PrintTags():
                save_pages(absolute(request.path))
            case _:
                raise InputError(f"{type(request).__name__} is allowed only as the first request.")
        return messages.Done(), {}

    def _describe(self, name: str) -> messages.Description:
        model = self._models.get(name)
        if isinstance(model, Scene):
            return messages.Description(model.kind, model.bounds.tolist(), 0, [], "")
        return generators.describe(model, "")

    def _generator(self, name: str) -> Model:
        return model_file.as_generator(self._models.get(name), name)

    def _render(self, request: messages.Render, progress: Progress) -> messages.Done:
        cameras = [_camera(layer.view) for layer in request.layers]
        size = (request.width, request.height)
        if any((camera.width, camera.height) != size for camera in cameras):
            raise InputError("Each layer's view must have the render's size.")
        path = absolute(request.path)
        check_writable(path)
        cautions = []

        def picture(index: int) -> Picture:
            field = self._field(request.layers[index].subject)
            cautions.append(field.caution(cameras[index]))
            part = portion(progress, index / len(cameras), (index + 1) / len(cameras))
            return render(field, cameras[index], True, part)

        composite(map(picture, range(len(cameras))), *size).save(path)
        return _done(max(cautions, default=""))

    def _mesh(self, request: messages.ExtractMesh, progress: Progress) -> Arrays:
        settings = MeshSettings(
            request.resolution, request.threshold, request.crop, request.min_island
        )
        path = absolute(request.path) if request.path is not None else None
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
        minutes = positive_minutes(request.minutes)
        source, out = absolute(request.source), absolute(request.path)
        calibration = absolute(request.calibration) if request.calibration else None
        settings = PoseSettings(calibration, request.tag_size_m)
        capture = training.capture_for(source, out, settings, portion(progress, 0, 0.1))
        with self._models.training(out) as offer:

            def show(scene: Scene) -> None:
                offer(scene)
                go_live()

            rest = portion(progress, 0.1, 1)
            training.train(capture, out, minutes, "fast", self._device, rest, show)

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
        if isinstance(model, Scene) and (subject.sliders or subject.edits):
            raise InputError(f"{subject.model} is a scene, which has no sliders.")
        field = model if isinstance(model, Scene) else generators.field_of(model, subject)
        return Cropped(field, subject.crop) if subject.crop else field


def _done(caution: str) -> messages.Done:
    return messages.Cautioned(caution) if caution else messages.Done()


def _camera(view: View) -> Camera:
    lens = asdict(view)
    return Camera(np.array(lens.pop("world_from_camera")), **lens)
