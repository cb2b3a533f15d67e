"""The requests that make pictures, bakes and meshes."""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from addon.wire import messages, stamps
from addon.wire.framing import Arrays
from addon.wire.messages import Subject, View
from navinerf_core import baking, mesh_file
from navinerf_core.cameras import Camera
from navinerf_core.drafts import draft
from navinerf_core.errors import InputError
from navinerf_core.fields import Field
from navinerf_core.files import check_writable
from navinerf_core.meshing import Mesh, MeshSettings, extract
from navinerf_core.progress import Progress, portion
from navinerf_core.rendering import Picture, composite, render, stamp_of
from navinerf_core.surfaces import shape_keys

from .checks import absolute

_PROXIES_KEPT = 16


class Outputs:
    def __init__(self, field_of: Callable[[Subject], Field]) -> None:
        self._field = field_of
        self._proxies: OrderedDict[str, baking.Plates] = OrderedDict()

    def preview(
        self, request: messages.Preview, progress: Progress
    ) -> tuple[messages.Done, Arrays]:
        camera, field = _camera(request.view), self._field(request.subject)
        began = time.monotonic()
        picture = (render if request.refined else draft)(field, camera, progress=progress)
        seconds = np.array([time.monotonic() - began], np.float32)
        arrays: Arrays = {"rgba": picture.rgba8(), "depth": picture.depth, "seconds": seconds}
        return _done(field.caution(camera)), arrays

    def render(self, request: messages.Render, progress: Progress) -> messages.Done:
        size, path = (request.width, request.height), absolute(request.path)
        cameras = [_sized(layer.view, size) for layer in request.layers]
        if request.stamp and stamp_of(path) == request.stamp:
            return messages.Kept()
        check_writable(path)
        cautions = []

        def picture(index: int) -> Picture:
            field = self._field(request.layers[index].subject)
            cautions.append(field.caution(cameras[index]))
            part = portion(progress, index / len(cameras), (index + 1) / len(cameras))
            return render(field, cameras[index], True, part)

        composite(map(picture, range(len(cameras))), *size).save(path, request.stamp)
        return _done(max(cautions, default=""))

    def bake(self, request: messages.Bake, progress: Progress) -> messages.Done:
        size, folder = (request.width, request.height), absolute(request.folder)
        check_writable(folder / "frame.exr")
        if not (layer := request.layer):
            baking.save(baking.empty_plates(*size), folder, request.frame)
            return messages.Done()
        field, camera = self._field(layer.subject), _sized(layer.view, size)
        matrix = np.array(request.world_from_model)
        plates = baking.plates_of(field, camera, matrix, portion(progress, 0, 0.7))
        if request.shadow:
            key = f"{layer.subject} {stamps.of_models([layer])}"
            if key not in self._proxies:
                self._proxies[key] = baking.proxy_of(field, portion(progress, 0.7, 1))
            self._proxies.move_to_end(key)
            plates |= self._proxies[key]
            if len(self._proxies) > _PROXIES_KEPT:
                self._proxies.popitem(last=False)
        baking.save(plates, folder, request.frame)
        return _done(field.caution(camera))

    def mesh(self, request: messages.ExtractMesh, progress: Progress) -> Arrays:
        settings = _settings(request)
        path = absolute(request.path) if request.path is not None else None
        if path:
            mesh_file.check_path(path, bool(settings.texture_px))
        mesh = extract(self._field(request.subject), settings, progress)
        if path:
            mesh_file.save(mesh, path)
        return {} if path else _arrays(mesh)

    def shape_keys(self, request: messages.ExtractShapeKeys, progress: Progress) -> Arrays:
        basis, keys = self._field(request.mesh.subject), list(map(self._field, request.keys))
        baked = shape_keys.bake(basis, keys, _settings(request.mesh), progress)
        rows, columns, side = baked.changes.shape[:3]
        changes = baked.changes.swapaxes(1, 2).reshape(rows * side, columns, side, 3)
        return _arrays(baked.mesh) | {
            "shapes": baked.shapes,
            "gaps": baked.gaps,
            "changes": changes,
        }


def _settings(request: messages.ExtractMesh) -> MeshSettings:
    shape = (request.resolution, request.threshold, request.crop, request.min_island)
    return MeshSettings(*shape, request.faces, request.texture_px)


def _arrays(mesh: Mesh) -> Arrays:
    arrays: Arrays = {"vertices": mesh.vertices, "faces": mesh.faces, "colours": mesh.colours}
    if mesh.texture:
        arrays |= {"uvs": mesh.texture.uvs, "texture": mesh.texture.pixels}
    return arrays


def _done(caution: str) -> messages.Done:
    return messages.Cautioned(caution) if caution else messages.Done()


def _camera(view: View) -> Camera:
    return Camera.from_fields(asdict(view))


def _sized(view: View, size: tuple[int, int]) -> Camera:
    if (view.width, view.height) != size:
        raise InputError("Each layer's view must have the render's size.")
    return _camera(view)
