"""Finds configuration, modules and tensors in what `pickles.read` gives."""

import io
import math
import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import pickles
from .pickles import Call, DamagedError, Global

_MAPPINGS = {"collections.OrderedDict", "collections.defaultdict", "dnnlib.util.EasyDict"}
_STORAGES = {"torch.FloatStorage": "f4", "torch.HalfStorage": "f2", "torch.DoubleStorage": "f8"}
_MAX_HOPS = 32  # of references, and of nesting
_MAX_LISTED = 64


def maker(value: Any) -> str:
    """The dotted name of the global that `value` is or was made by; empty for plain data."""
    named = value.maker if isinstance(value, Call) else value
    return f"{named.module[:80]}.{named.name[:80]}" if isinstance(named, Global) else ""


def entries(value: Any, what: str) -> dict[str, Any]:
    """Of any kind of dictionary. None counts as an empty one."""
    value = _content(value, what)
    if isinstance(value, Call) and maker(value) in _MAPPINGS:
        return value.items
    if value is None or isinstance(value, dict):
        return value or {}
    raise DamagedError(f"{what} is {_kind(value)}, not a dictionary")


def setting(value: Any, what: str) -> Any:
    """A number, a word, None, or a list of those. A dictionary is given as the list of its keys."""
    value = _content(value, what)
    if isinstance(value, dict) or (isinstance(value, Call) and maker(value) in _MAPPINGS):
        value = list(entries(value, what))
    if isinstance(value, list | tuple) and len(value) <= _MAX_LISTED:
        return [_plain(_content(item, what), what) for item in value]
    return _plain(value, what)


def module_state(module: Any, what: str) -> dict[str, Any]:
    match module:
        case Call(args=({"state": state},)) if maker(module).startswith("torch_utils.persistence"):
            return entries(state, what)
        case Call(state=dict() as state):
            return state
    raise DamagedError(f"{what} is {_kind(module)}, not a network")


def member(module: Any, name: str) -> Any:
    """The parameter or buffer at a dotted name, or None."""
    *path, last = name.split(".")
    for step in path:
        module = entries(module_state(module, name).get("_modules"), name).get(step)
        if module is None:
            return None
    state = module_state(module, name)
    parameters, buffers = (entries(state.get(key), name) for key in ("_parameters", "_buffers"))
    return parameters.get(last, buffers.get(last))


def tensor(value: Any, shape: tuple[int, ...], name: str) -> Tensor:
    """Of `shape`, once any trailing 1 x 1 is dropped."""
    match value:
        case Call(args=(inner, *_)) if maker(value).startswith("torch._utils._rebuild_parameter"):
            value = inner
    match value:
        case Call(args=(storage, int(offset), tuple(sizes), tuple(strides), *_)) if (
            maker(value) == "torch._utils._rebuild_tensor_v2"
            and len(sizes) == len(strides) <= 8
            and all(type(n) is int and 0 <= n < 1 << 40 for n in (offset, *sizes, *strides))
        ):
            if sizes not in (shape, (*shape, 1, 1)):
                raise DamagedError(f"{name} has shape {sizes}, but the settings call for {shape}")
            numbers, strides = _numbers(storage, name), strides[: len(shape)]
            last = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
            if max(last + 1, math.prod(shape)) > len(numbers):
                raise DamagedError(f"{name} reaches past its data")
            steps = [step * numbers.itemsize for step in strides]
            view = np.lib.stride_tricks.as_strided(numbers[offset:], shape, steps)
            with np.errstate(all="ignore"):
                result = torch.from_numpy(view.astype(np.float32, order="C"))
            if not result.isfinite().all():
                raise DamagedError(f"{name} holds a number that is not finite")
            return result
    raise DamagedError(f"{name} is {_kind(value)}, not a tensor")


def _numbers(storage: Any, name: str) -> np.ndarray[Any, Any]:
    """The bytes of a storage are five pickles, a count and the numbers."""
    match storage:
        case Call(args=(bytes(data),)) if maker(storage) == "torch.storage._load_from_bytes":
            file = io.BytesIO(data)
            match [pickles.read(file, 200) for _ in range(5)]:
                case [_, _, {"little_endian": little}, Call(args=("storage", kind, *_)), _]:
                    if maker(kind) not in _STORAGES:
                        raise DamagedError(f"{name} is stored as {_kind(kind)}")
                    dtype = np.dtype(("<" if little else ">") + _STORAGES[maker(kind)])
                    count = int.from_bytes(file.read(8), "little")
                    if count * dtype.itemsize == len(data) - file.tell():
                        return np.frombuffer(data, dtype, count, file.tell())
            raise DamagedError(f"the data of {name} is not whole")
    raise DamagedError(f"the data of {name} is {_kind(storage)}")


def _content(value: Any, what: str, hops: list[int] | None = None) -> Any:
    """What an OmegaConf node holds, with a reference such as ${spec.map} followed."""
    hops = hops or [0]  # shared with the calls below, so that references cannot multiply the work
    while state := _node_state(value):
        hops[0] += 1
        if hops[0] > _MAX_HOPS:
            raise DamagedError(f"{what} is a reference that never ends")
        held = state.get("_content", state.get("_val"))
        if not (isinstance(held, str) and "${" in held[:256]):
            return held
        value = _root(value)
        path = re.fullmatch(r"\$\{(\w[\w.]{0,200})\}", held)
        for key in path[1].split(".") if path else [""]:
            parent = _content(value, what, hops)
            if isinstance(parent, list):
                parent = {str(index): item for index, item in enumerate(parent[:_MAX_LISTED])}
            if not (isinstance(parent, dict) and key in parent):
                raise DamagedError(f"{what} refers to {held[:80]!r}, which is not in the file")
            value = parent[key]
    return value


def _node_state(value: Any) -> dict[str, Any] | None:
    is_node = isinstance(value, Call) and maker(value).startswith("omegaconf.")
    return value.state if is_node and isinstance(value.state, dict) else None


def _root(node: Any) -> Any:
    for _ in range(_MAX_HOPS):
        if (parent := (_node_state(node) or {}).get("_parent")) is None:
            break
        node = parent
    return node


def _plain(value: Any, what: str) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    raise DamagedError(f"{what} is {_kind(value)}, which cannot be read as a setting")


def _kind(value: Any) -> str:
    if value is None:
        return "missing"
    return f"a {maker(value)!r}" if maker(value) else f"a {type(value).__name__}"
