"""Vectors of 8 that Numba kernels hold in one register, with operators that work lane by lane.

Numba does not vectorise a loop this short, so the operations are written as LLVM vectors. Their
lanes are float32 or int32, or the flags that comparing them gives. A number beside a vector stands
in every lane.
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

_INT = ir.IntType(32)
_PARTS = {types.float32: ir.FloatType(), types.int32: _INT, types.boolean: ir.IntType(1)}


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Vector({dtype})")
        self.dtype, self.ir = dtype, ir.VectorType(_PARTS[dtype], LANES)


_floats, _ints, _flags = map(_Vector, _PARTS)
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.ir))


def spread(builder: Any, number: Any, kind: Any = _floats.ir) -> Any:
    """Emit a vector with `number` in every lane."""
    vector = ir.Constant(kind, None)
    for index in range(kind.count):
        vector = builder.insert_element(vector, number, _INT(index))
    return vector


def _widened(context: Any, builder: Any, vector: _Vector, kind: Any, value: Any) -> Any:
    if kind == vector:
        return value
    return spread(builder, context.cast(builder, value, kind, vector.dtype), vector.ir)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of `array[row, 8 * part]`, for arguments that begin with those three."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start = builder.mul(args[1], builder.extract_value(array.shape, 1))
    place = builder.gep(array.data, [builder.add(start, builder.mul(args[2], args[2].type(LANES)))])
    return builder.bitcast(place, _Vector(signature.args[0].dtype).ir.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, part: Any) -> Any:
    """The `part`th 8 numbers of a row of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _Vector(array.dtype)(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, part: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        whole = _widened(context, builder, _Vector(array.dtype), value, args[3])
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
        vector = ir.Constant(_floats.ir, None)
        for index, kind in enumerate(numbers):
            number = context.cast(
                builder, builder.extract_value(args[0], index), kind, types.float32
            )
            vector = builder.insert_element(vector, number, _INT(index))
        return vector

    return _floats(numbers), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(_floats, types.int32), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for shift in (4, 2, 1):
            order = ir.Constant(ir.VectorType(_INT, LANES), [i ^ shift for i in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, order))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_floats), emit


@intrinsic
def root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_floats.ir, [_floats.ir])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(function, args)

    return _floats(_floats), emit


@intrinsic
def gather(_: Any, array: Any, places: Any) -> Any:
    """`array.flat[places]`"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        vector = ir.Constant(signature.return_type.ir, None)
        for index in map(_INT, range(LANES)):
            place = builder.zext(builder.extract_element(args[1], index), cgutils.intp_t)
            vector = builder.insert_element(vector, builder.load(builder.gep(data, [place])), index)
        return vector

    return _Vector(array.dtype)(array, _ints), emit


@intrinsic
def claim(_: Any, counter: Any, amount: Any) -> Any:
    """Add to `counter[0]`, which other threads add to as well. Returns what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", place, args[1], "monotonic")

    return types.int64(counter, types.int64), emit


@intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    return _floats(_ints), lambda context, builder, _, args: builder.sitofp(args[0], _floats.ir)


def _kind_of(*operands: Any) -> _Vector | None:
    return next((each for each in operands if isinstance(each, _Vector)), None)


@intrinsic
def where(_: Any, flags: Any, chosen: Any, otherwise: Any) -> Any:
    vector = _kind_of(chosen, otherwise) or _ints

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip((chosen, otherwise), args[1:], strict=True)
        return builder.select(args[0], *(_widened(context, builder, vector, *p) for p in pairs))

    return vector(_flags, chosen, otherwise), emit


def _define(operations: tuple[Any, ...], whole: str, real: str = "", comparison: str = "") -> None:
    """By the names of the builder's methods for whole numbers, and for real ones."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector: Any = _kind_of(left, right)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip((left, right), args, strict=True)
            a, b = (_widened(context, builder, vector, *pair) for pair in pairs)
            method = getattr(builder, real if vector == _floats else whole)
            if comparison:
                return method(comparison, a, b)
            return method(a, b, flags=["contract"] * (vector == _floats))

        return (_flags if comparison else vector)(left, right), emit

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _kind_of(left, right) else None

    for operation in operations:
        overload(operation, strict=False)(choose)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.truediv,), "", "fdiv")
_define((operator.and_,), "and_")
_define((operator.or_,), "or_")
_define((operator.xor,), "xor")
_define((operator.lshift,), "shl")
_define((operator.rshift,), "ashr")
for _operation, _sign in ((operator.lt, "<"), (operator.le, "<="), (operator.gt, ">")):
    _define((_operation,), "icmp_signed", "fcmp_ordered", _sign)
