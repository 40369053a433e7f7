"""SIMD vectors for compiled functions. numba vectorises simple loops, but keeps no vector in a register across one.

A vector holds `BYTES` bytes of floats, one in each *lane*. LLVM splits it where registers are narrower.
`load` and `store` count elements from the start of a C-contiguous array, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

BYTES = 64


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


@_operation(lambda array: Vector(array.dtype))
def zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Zeros of an array's type."""
    return context.get_constant_null(signature.return_type)


@_operation(lambda array, start: Vector(array.dtype))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The elements from `start` on."""
    return builder.load(_address(context, builder, signature, args), align=1)


@_operation(lambda array, start, vector: types.none)
def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Overwrite the elements from `start` on."""
    builder.store(args[2], _address(context, builder, signature, args), align=1)


@_operation(lambda a, b: a)
def add(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``a + b``."""
    return builder.fadd(*args)


@_operation(lambda a, b: a)
def minimum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The smaller in each lane."""
    return builder.select(builder.fcmp_ordered("<", *args), *args)


@_operation(lambda a: a)
def sqrt(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The square root in each lane."""
    vector = args[0].type
    name = f"llvm.sqrt.v{vector.count}f{signature.return_type.dtype.bitwidth}"
    root = get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
    return builder.call(root, args)


@_operation(lambda total, a, b: total)
def add_squared_gap(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``total + (a - b) ** 2``."""
    total, a, b = args
    gap = builder.fsub(a, b)
    square = builder.fmul(gap, gap, flags=["contract"])
    return builder.fadd(total, square, flags=["contract"])


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of the vector that the first two arguments name: an array and a start."""
    array_type = signature.args[0]
    data = context.make_array(array_type)(context, builder, args[0]).data
    vector = context.get_value_type(Vector(array_type.dtype))
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())
