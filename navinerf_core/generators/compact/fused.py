"""The synthesis network for one subject, as a single CPU kernel. `PlainSynthesis` is its twin.

It gives no gradients. Points go through all the layers a few at a time, without leaving the cache.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from ...devices import across_cores
from ...vectors import spread
from .network import OUTPUT_SCALE, WARP_OUTPUTS, Synthesis, Weights
from .plane_kernels import CHANNELS, Floats, sample

# A tile's sums fit in the registers of AVX2, AVX-512 and NEON alike.
_TILE_POINTS, _TILE_OUTPUTS = 6, 16
_POINTS_AT_ONCE = 8 * _TILE_POINTS
_POINTS_A_TURN = 32 * _POINTS_AT_ONCE


class FusedSynthesis:
    def __init__(self, net: Synthesis, weights: Weights) -> None:
        planes = (net.warp_planes, net.shape_planes, net.detail_planes)
        layers = [_packed(matrix[0], bias[0]) for matrix, bias in weights]
        spans = (net.warp_layers, net.shape_layers, net.colour_layers)
        self.model = (
            net.half_size.numpy(),
            tuple(each.table.detach().numpy() for each in planes),
            tuple(each.layout for each in planes),
            tuple(_joined(layers[span]) for span in spans),
            max(max(len(layer) * _TILE_OUTPUTS, layer.shape[1]) for layer in layers),
        )

    def distance(self, points: Tensor) -> Tensor:
        return self._run(points, 1)[:, 0]

    def colour(self, points: Tensor) -> Tensor:
        return self._run(points, 3)

    def _run(self, points: Tensor, outputs: int) -> Tensor:
        result = torch.empty(len(points), outputs)
        across_cores(lambda *rows: evaluate(*rows, self.model), (points, result), _POINTS_A_TURN)
        return result


def _packed(matrix: Tensor, bias: Tensor) -> Floats:
    """[tiles, 1 + inputs, 16]: for each tile of outputs, its bias and then its weights."""
    rows = torch.cat([bias, matrix]).detach()
    rows = torch.nn.functional.pad(rows, (0, -rows.shape[1] % _TILE_OUTPUTS))
    return rows.view(len(rows), -1, _TILE_OUTPUTS).transpose(0, 1).numpy()


def _joined(layers: list[Floats]) -> tuple[Floats, Any]:
    """All the layers' numbers, aligned to cache lines as PyTorch does, and each one's shape."""
    numbers = torch.tensor(np.concatenate([layer.ravel() for layer in layers])).numpy()
    return numbers, np.array([layer.shape for layer in layers])


@intrinsic
def _tile(
    _: Any,
    target: Any,
    source: Any,
    row: Any,
    column: Any,
    numbers: Any,
    at: Any,
    rows: Any,
    floor: Any,
) -> Any:
    """The tile of `target` at (row, column) = max(floor, bias + source @ weights)"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), _TILE_OUTPUTS)
        into, inputs, packed = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1, 4)
        )
        index = args[2].type

        def item(array: Any, point: int, across: Any) -> Any:
            first = builder.mul(
                builder.add(args[2], index(point)), builder.extract_value(array.shape, 1)
            )
            return builder.gep(array.data, [builder.add(first, across)])

        def packed_row(number: Any) -> Any:
            start = builder.bitcast(builder.gep(packed.data, [args[5]]), vector.as_pointer())
            return builder.load(builder.gep(start, [number]), align=4)

        sums = [
            cgutils.alloca_once_value(builder, packed_row(index(0))) for _ in range(_TILE_POINTS)
        ]
        with cgutils.for_range(builder, builder.sub(args[6], index(1))) as loop:
            weights = packed_row(builder.add(loop.index, index(1)))
            for point, total in enumerate(sums):
                value = spread(builder, builder.load(item(inputs, point, loop.index)), vector)
                term = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        least = spread(builder, args[7], vector)
        for point, total in enumerate(sums):
            value = builder.load(total)
            value = builder.select(builder.fcmp_ordered(">", value, least), value, least)
            place = builder.bitcast(item(into, point, args[3]), vector.as_pointer())
            builder.store(value, place, align=4)

    whole = types.intp
    return types.void(target, source, whole, whole, numbers, whole, whole, types.float32), emit


@njit(cache=True, nogil=True)
def _network(network: Any, values: Floats, spare: Floats, count: int) -> tuple[Floats, Floats]:
    """Run the first `count` rows of `values` through. Returns the result and the other buffer."""
    numbers, shapes = network
    at = 0
    for layer in range(len(shapes)):
        floor = np.float32(0 if layer < len(shapes) - 1 else -np.inf)
        for tile in range(shapes[layer, 0]):
            for row in range(0, count, _TILE_POINTS):
                _tile(
                    spare, values, row, tile * _TILE_OUTPUTS, numbers, at, shapes[layer, 1], floor
                )
            at += shapes[layer, 1] * _TILE_OUTPUTS
        values, spare = spare, values
    return values, spare


@njit(cache=True, nogil=True)
def evaluate(points: Floats, result: Floats, model: Any) -> None:
    """Distance into a `result` of one column, or colour into one of three."""
    half_size, tables, layouts, networks, width = model
    rows = min(_POINTS_AT_ONCE, len(points) + -len(points) % _TILE_POINTS)
    shape = (rows, width + -width % _TILE_OUTPUTS)
    values, spare = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    places = np.empty((_POINTS_AT_ONCE, 3), np.float32)
    scale, shape_cells = np.float32(OUTPUT_SCALE), len(layouts[1])
    for first in range(0, len(points), _POINTS_AT_ONCE):
        count = min(_POINTS_AT_ONCE, len(points) - first)
        for i in range(count):
            for axis in range(3):
                places[i, axis] = points[first + i, axis] / half_size[axis]
        sample(tables[0], layouts[0], places[:count], values, 0)
        spare, values = _network(networks[0], values, spare, count)
        for i in range(count):
            for axis in range(3):
                places[i, axis] += scale * spare[i, axis] / half_size[axis]
            for output in range(WARP_OUTPUTS):
                values[i, shape_cells * CHANNELS + output] = spare[i, output]
        sample(tables[1], layouts[1], places[:count], values, 0)
        if result.shape[1] == 1:
            values, spare = _network(networks[1], values, spare, count)
            for i in range(count):
                result[first + i, 0] = scale * values[i, 0]
        else:
            taken = shape_cells + WARP_OUTPUTS // CHANNELS
            sample(tables[2], layouts[2], places[:count], values, taken)
            values, spare = _network(networks[2], values, spare, count)
            for i in range(count):
                for channel in range(3):
                    result[first + i, channel] = 0.5 + 0.5 * values[i, channel]
