"""Compiles each CUDA kernel for the arguments that its callers give, and prints the PTX as JSON."""

import json
from types import SimpleNamespace

import torch
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from navinerf_core import gpu, kernel_checks
from navinerf_core.generators.compact import gpu_kernels as compact
from navinerf_core.scenes import gpu_kernels as scenes

CAPABILITY = (7, 5)
found = {}


def compile_only(function, threads, *arguments):
    name = f"{function.py_func.__module__.split('.')[-2]}.{function.py_func.__name__}"
    if name not in found:
        types = tuple(map(typeof, gpu.arrays(arguments)))
        found[name], _ = cuda.compile_ptx(function.py_func, types, device=False, cc=CAPABILITY)


# Device functions ask the GPU what to compile for, and there is none.
dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=CAPABILITY)
compact.launch = scenes.launch = compile_only
kernel_checks.mismatches(torch.device("cpu"), 4)
print(json.dumps(found))
