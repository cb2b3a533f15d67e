"""A vector of 8 floats that Numba kernels hold in one register, with arithmetic lane by lane.

Numba does not vectorise a loop this short, so the operations are written as LLVM vectors.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
f32: Any = np.float32  # a bare Python float would make a kernel work in double precision

_IR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_FUSABLE = ["contract"]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _Vector()
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IR))


def spread(builder: Any, number: Any, kind: Any = _IR) -> Any:
    """Emit a vector with `number` in every lane."""
    vector = ir.Constant(kind, None)
    for index in range(kind.count):
        vector = builder.insert_element(vector, number, _INT(index))
    return vector


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _vector:
        return value
    return spread(builder, context.cast(builder, value, kind, types.float32))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of `array[row, 8 * part]`, for arguments that begin with those three."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = builder.mul(args[1], builder.extract_value(array.shape, 1))
    place = builder.gep(array.data, [builder.add(start, builder.mul(args[2], args[2].type(LANES)))])
    return builder.bitcast(place, _IR.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, part: Any) -> Any:
    """The `part`th 8 floats of a row of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, part: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        whole = _widened(context, builder, value, args[3])
        builder.store(whole, _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, types.intp, value), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, part: Any) -> Any:
    """Ask for what `load` will soon read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def lanes(_: Any, numbers: Any) -> Any:
    """A vector from a tuple of up to 8 numbers; the other lanes are 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_IR, None)
        for index, kind in enumerate(numbers):
            number = context.cast(
                builder, builder.extract_value(args[0], index), kind, types.float32
            )
            vector = builder.insert_element(vector, number, _INT(index))
        return vector

    return _vector(numbers), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(_vector, types.int32), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for shift in (4, 2, 1):
            order = ir.Constant(ir.VectorType(_INT, LANES), [i ^ shift for i in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_vector), emit


@intrinsic
def root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_IR, [_IR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(function, args)

    return _vector(_vector), emit


def _define(operations: tuple[Any, ...], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = (_widened(context, builder, *p) for p in zip((left, right), args, strict=True))
            return getattr(builder, instruction)(a, b, flags=_FUSABLE)

        return _vector(left, right), emit

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _vector in (left, right) else None

    for operation in operations:
        overload(operation, strict=False)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
