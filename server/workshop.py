"""Carries out requests: keeps models loaded and calls the core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from addon.wire import messages
from addon.wire.framing import Arrays
from addon.wire.messages import Reply, Request, Subject
from navinerf_core import model_file
from navinerf_core.acceleration import described
from navinerf_core.cameras import framing
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.capture.printing import save_pages
from navinerf_core.capture.shots import remarks
from navinerf_core.devices import use_all_cores
from navinerf_core.drafts import draft
from navinerf_core.errors import InputError
from navinerf_core.fields import Cropped, Field
from navinerf_core.models import Model
from navinerf_core.progress import Progress, portion
from navinerf_core.scenes import training
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.tour import level_frame, touring

from . import generators
from .checks import absolute, positive_minutes
from .outputs import Outputs
from .shelf import Shelf

Result = tuple[Reply, Arrays]

_TOUR_STOPS = 72


class Workshop:
    """Previews and jobs each have a thread, so that scrubbing goes on during a long job."""

    def __init__(self, device: torch.device) -> None:
        self.device_name = described(device)
        self.previews = ThreadPoolExecutor(1, "preview", use_all_cores)
        self.jobs = ThreadPoolExecutor(1, "job", use_all_cores)
        self._device, self._models = device, Shelf(device)
        self._outputs = Outputs(self._field)

    def close(self) -> None:
        self.previews.shutdown(cancel_futures=True)
        self.jobs.shutdown(cancel_futures=True)

    def warm_up(self) -> None:
        """Compile the kernels before the first client waits for them."""
        field = self._field(Subject("heads"))
        draft(field, framing(field.bounds, size=(32, 32)))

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
                return self._outputs.preview(request, progress)
            case messages.Render():
                return self._outputs.render(request, progress), {}
            case messages.Bake():
                return self._outputs.bake(request, progress), {}
            case messages.ExtractMesh():
                return messages.Done(), self._outputs.mesh(request, progress)
            case messages.ExtractShapeKeys():
                return messages.Done(), self._outputs.shape_keys(request, progress)
            case messages.FreeMemory():
                self._models.clear()
            case messages.TrainScene():
                self._train(request, progress, go_live)
            case messages.TrainGenerator():
                base = self._generator(request.base) if request.base else None
                return generators.train(request, base, self._device, progress), {}
            case messages.Fit():
                return generators.fit_photo(self._generator(request.model), request, progress)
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
