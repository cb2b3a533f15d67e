"""CPU kernels for bilinear look-ups in planes of 8 channels. `planes.py` has the plain twin.

A row of `layout` is (first cell, axis of columns, axis of rows, columns, rows) for one plane.
Points are in [-1, 1] on each axis; outside that they take the border's value.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...vectors import spread

CHANNELS = 8
Floats = NDArray[np.float32]

_VECTOR = ir.VectorType(ir.FloatType(), CHANNELS)


def _cell(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


# Numba does not vectorise a loop this short, so the operations on cells are written as vectors.
@intrinsic
def _blend(_: Any, target: Any, i: Any, source: Any, j: Any, stride: Any, u: Any, v: Any) -> Any:
    """target's cell i = source's cell j, u of the way to j + 1 and v of the way to j + stride"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def lerp(a: Any, b: Any, way: Any) -> Any:
            return builder.fadd(a, builder.fmul(builder.fsub(b, a), spread(builder, way)))

        def row(first: Any) -> Any:
            cells = (first, builder.add(first, first.type(1)))
            a, b = (
                builder.load(_cell(context, builder, source, args[2], c), align=4) for c in cells
            )
            return lerp(a, b, args[5])

        value = lerp(row(args[3]), row(builder.add(args[3], args[4])), args[6])
        builder.store(value, _cell(context, builder, target, args[0], args[1]), align=4)

    index, number = types.intp, types.float32
    return types.void(target, index, source, index, index, number, number), emit


@intrinsic
def _add_scaled(_: Any, target: Any, i: Any, source: Any, j: Any, weight: Any) -> Any:
    """target's cell i += weight * source's cell j"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into = _cell(context, builder, target, args[0], args[1])
        value = builder.load(_cell(context, builder, source, args[2], args[3]), align=4)
        scaled = builder.fmul(spread(builder, args[4]), value)
        total = builder.fadd(builder.load(into, align=4), scaled)
        builder.store(total, into, align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), emit


@intrinsic
def _dot(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left's cell i . right's cell j"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a = builder.load(_cell(context, builder, left, args[0], args[1]), align=4)
        b = builder.load(_cell(context, builder, right, args[2], args[3]), align=4)
        total = builder.fmul(a, b)
        for shift in (4, 2, 1):
            order = [lane ^ shift for lane in range(CHANNELS)]
            mask = ir.Constant(ir.VectorType(ir.IntType(32), CHANNELS), order)
            total = builder.fadd(total, builder.shuffle_vector(total, total, mask))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(left, types.intp, right, types.intp), emit


@njit(inline="always")
def _locate(coordinate: float, size: int) -> tuple[int, np.float32, np.float32]:
    """The lower cell, the way to the next one, and that fraction's slope in the coordinate."""
    half = np.float32(size - 1) * np.float32(0.5)
    if not coordinate > -1:  # NaN comes this way too, and so never becomes an index
        return 0, np.float32(0), np.float32(0)
    if coordinate >= 1:
        return size - 2, np.float32(1), np.float32(0)
    position = (coordinate + np.float32(1)) * half
    cell = min(int(position), size - 2)
    return cell, position - np.float32(cell), half


@njit(cache=True, nogil=True)
def sample(
    table: Floats, layout: NDArray[np.int64], points: Floats, features: Floats, skip: int
) -> None:
    """Write each plane's value at points [N, 3] to rows of `features`, after `skip` cells."""
    cells_per_row = features.shape[1] // CHANNELS
    for point in range(len(points)):
        for plane in range(len(layout)):
            columns = layout[plane, 3]
            column, u, _ = _locate(points[point, layout[plane, 1]], columns)
            row, v, _ = _locate(points[point, layout[plane, 2]], layout[plane, 4])
            cell = layout[plane, 0] + row * columns + column
            _blend(features, point * cells_per_row + skip + plane, table, cell, columns, u, v)


@njit(cache=True, nogil=True)
def table_gradient(
    layout: NDArray[np.int64], points: Floats, upstream: Floats, gradient: Floats
) -> None:
    one = np.float32(1)
    for point in range(len(points)):
        for plane in range(len(layout)):
            columns = layout[plane, 3]
            column, u, _ = _locate(points[point, layout[plane, 1]], columns)
            row, v, _ = _locate(points[point, layout[plane, 2]], layout[plane, 4])
            cell = layout[plane, 0] + row * columns + column
            slot = point * len(layout) + plane
            _add_scaled(gradient, cell, upstream, slot, (one - u) * (one - v))
            _add_scaled(gradient, cell + 1, upstream, slot, u * (one - v))
            _add_scaled(gradient, cell + columns, upstream, slot, (one - u) * v)
            _add_scaled(gradient, cell + columns + 1, upstream, slot, u * v)


@njit(cache=True, nogil=True)
def point_gradient(
    table: Floats, layout: NDArray[np.int64], points: Floats, upstream: Floats, gradient: Floats
) -> None:
    for point in range(len(points)):
        for plane in range(len(layout)):
            columns = layout[plane, 3]
            column, u, du = _locate(points[point, layout[plane, 1]], columns)
            row, v, dv = _locate(points[point, layout[plane, 2]], layout[plane, 4])
            cell = layout[plane, 0] + row * columns + column
            slot = point * len(layout) + plane
            a = _dot(table, cell, upstream, slot)
            b = _dot(table, cell + 1, upstream, slot)
            c = _dot(table, cell + columns, upstream, slot)
            d = _dot(table, cell + columns + 1, upstream, slot)
            twist = a - b - c + d
            gradient[point, layout[plane, 1]] += du * (b - a + v * twist)
            gradient[point, layout[plane, 2]] += dv * (c - a + u * twist)
