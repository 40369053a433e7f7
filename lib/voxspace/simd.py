"""SIMD vectors for compiled functions. numba vectorises simple loops, but keeps no vector in a register across one.

A vector is one register: `BYTES` bytes of floats, one in each *lane*. Vectors take ``+ - * /`` and the functions
here, in compiled code only. No index is checked. Each function's body writes its instructions for numba, and its
decorator shows the arguments that callers give.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

BYTES = 64 if "+avx512f" in codegen.get_host_cpu_features() else 32
LANES = BYTES // 4  # of float32


class Vector(types.Type):
    """numba's type for a vector of `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, 8 * BYTES // vector.dtype.bitwidth))


def _operation(typer: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM code callable from compiled code, with the arguments of `typer`.

    `typer` gives the type of the result. Unlike numba's ``intrinsic``, this leaves a function, which digests follow.
    """

    def register(emit: Callable[..., Any]) -> Any:
        type_callable(emit)(lambda context: typer)
        lower_builtin(emit, types.VarArg(types.Any))(emit)
        return emit

    return register


def _arithmetic(function: Callable[..., Any], instruction: str) -> None:
    """Define an operator on two vectors. A product and a sum may be fused."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])

    type_callable(function)(lambda context: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(function, Vector, Vector)(emit)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.iadd, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@_operation(lambda number: Vector(number))
def repeated(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A float in every lane of a vector of its type."""
    return _spread(context, builder, signature, args[0])


@_operation(lambda number: Vector(types.float32))
def full(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Any number in every lane, as float32."""
    number = context.cast(builder, args[0], signature.args[0], types.float32)
    return _spread(context, builder, signature, number)


@_operation(lambda matrix, i, j: Vector(matrix.dtype))
def entry(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``matrix[i, j]`` in every lane."""
    return _spread(context, builder, signature, builder.load(_address(context, builder, signature, args)))


@_operation(lambda array, i, j=None: Vector(array.dtype) if array.layout == "C" else None)
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The elements from ``array[i]`` or ``array[i, j]`` on, running on into the next row."""
    vector = context.get_value_type(signature.return_type)
    address = _address(context, builder, signature, args)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


@_operation(lambda array, i, j_or_vector, vector=None: types.none if array.layout == "C" else None)
def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Write the last argument where `load` reads."""
    *place, vector = args
    address = _address(context, builder, signature, place)
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


@_operation(lambda a, b: a)
def minimum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", *args), *args)


@_operation(lambda a, b: a)
def maximum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", *args), *args)


@_operation(lambda a: a.dtype)
def largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The largest lane."""
    return _folded(builder, args[0], lambda a, b: maximum(context, builder, signature, (a, b)))


@_operation(lambda a: a.dtype)
def total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The sum of the lanes."""
    return _folded(builder, args[0], builder.fadd)


@_operation(lambda a: a if a.dtype == types.float32 else None)
def exp(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``e ** a`` for `a` from -87 to 0, to six digits: ``2 ** n`` times a short series in what is left."""
    (x,) = args
    floats = x.type
    integers = _integers(x)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    n = builder.fptosi(multiply_add(x, floats(1 / math.log(2)), floats(-0.5)), integers)
    rest = multiply_add(builder.sitofp(n, floats), floats(-math.log(2)), x)
    series = floats(1 / math.factorial(6))
    for power in range(5, -1, -1):
        series = multiply_add(series, rest, floats(1 / math.factorial(power)))
    exponent = builder.shl(n, integers(23))  # float32 keeps its power of two above 23 bits of fraction
    return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)


@_operation(lambda a: a)
def sqrt(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The square root in each lane."""
    vector = args[0].type
    name = f"llvm.sqrt.v{vector.count}f{signature.return_type.dtype.bitwidth}"
    root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
    return builder.call(root, args)


@register_jitable(error_model="numpy")
def aligned(size: int, like: np.ndarray) -> np.ndarray:
    """An empty array, none of whose vectors straddles two cache lines."""
    spare = np.empty(size + BYTES, like.dtype)
    first = (BYTES - np.int64(spare.ctypes.data % BYTES)) // like.itemsize
    return spare[first : first + size]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of the element that `args` name: an array, and an index for each of its dimensions."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    if len(args) == 2:  # counted from the start, whatever the shape
        return builder.gep(array.data, [args[1]])
    return cgutils.get_item_pointer(context, builder, kind, array, args[1:])


def _integers(vector: Any) -> Any:
    return ir.VectorType(ir.IntType(32), vector.type.count)


def _spread(context: Any, builder: Any, signature: Any, number: Any) -> Any:
    zeros = context.get_constant_null(signature.return_type)
    first = builder.insert_element(zeros, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _integers(first)(None))


def _folded(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Combine the two halves until one number is left."""
    n_lanes = vector.type.count
    half = n_lanes // 2
    while half:
        order = _integers(vector)([lane ^ half for lane in range(n_lanes)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, order))
        half //= 2
    return builder.extract_element(vector, ir.IntType(32)(0))
