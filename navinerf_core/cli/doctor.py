"""navinerf doctor"""

import platform
import shutil
import sys
from argparse import Namespace
from importlib.metadata import version

import numpy as np
import torch

from addon.wire import addresses
from addon.wire.client import ServerError
from addon.wire.launch import private_server
from addon.wire.messages import Preview, Subject

from .. import __version__, model_file
from ..acceleration import described
from ..cameras import framing
from ..devices import pick_device
from ..errors import InputError
from ..fields import integrate
from ..generators.compact.field import CompactField
from ..sight import camera_rays
from .demo import view_of


def run(args: Namespace) -> None:
    print(f"navinerf  {__version__} on {platform.platform()}")
    print(f"python    {platform.python_version()} at {sys.executable}")
    print("packages ", ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", "numpy")))
    device = pick_device(args.device)
    print(f"device    {described(device)}, {torch.get_num_threads()} threads")
    if not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        print(
            "          An NVIDIA driver is here, but PyTorch sees no GPU. Install its CUDA build."
        )

    model = model_file.load_generator("heads", device)
    print(f"model     heads, {len(model.sliders)} sliders")
    field = model.generator.field(model.sample(0))
    assert isinstance(field, CompactField)
    camera = framing(field.bounds, size=(24, 24))
    rays = camera_rays(field, camera, camera.pixel_centres())
    reference = integrate(field, rays).alpha.cpu().numpy()
    try:
        with private_server(sys.executable, args.device) as (client, _):
            served = client.call(Preview("doctor", Subject("heads"), view_of(camera))).arrays[
                "rgba"
            ]
    except ServerError as error:
        raise InputError(str(error)) from error
    if not reference.any() or np.abs(served[..., 3] / 255 - reference).mean() > 0.02:
        raise InputError(f"The server's picture on {device} is wrong. Try --device cpu.")
    print("server    starts, and its picture agrees with plain volume rendering")
    print(f"blender   the add-on will find this Python through {addresses.home()}")
