"""A numba type for one vector register of float32 lanes, for loops too short for numba to vectorise.

Lanes take ``+ - * /`` and the functions here, in compiled code only. No index is checked. Each function
writes its LLVM instructions to a `builder`, which callers leave out. They are plain functions rather than
numba's intrinsics, so that the cache's keys follow their code.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from numba import float32, intp, types, void
from numba.core import cgutils, codegen
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin, models, register_model

LANES = 16 if "+avx512f" in codegen.get_host_cpu_features() else 8


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
_BY_ROW = types.Array(float32, 2, "C", readonly=True)  # a writable array passes as one too
_BY_COLUMN = types.Array(float32, 2, "F", readonly=True)


def _floats() -> Any:
    return cgutils.ir.VectorType(cgutils.ir.FloatType(), LANES)


def _integers() -> Any:
    return cgutils.ir.VectorType(cgutils.ir.IntType(32), LANES)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _floats())


def _register(name: Any, write: Callable[..., Any], *signatures: Any) -> None:
    """Compile calls of `name` with `write`, which gets ``matrix, i, j`` as that entry's address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.args[0]
        if isinstance(kind, types.Array):
            matrix = context.make_array(kind)(context, builder, args[0])
            args = [cgutils.get_item_pointer(context, builder, kind, matrix, args[1:3]), *args[3:]]
        return write(builder, *args)

    infer_global(name, types.Function(make_concrete_template(name.__name__, name, signatures)))
    for signature in signatures:
        lower_builtin(name, *signature.args)(lower)


def _compiled(*signatures: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(write: Callable[..., Any]) -> Any:
        _register(write, write, *signatures)
        return write

    return decorate


def _arithmetic(instruction: str) -> Callable[..., Any]:
    """The flag lets a product and a sum be fused."""
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"])


_register(operator.add, _arithmetic("fadd"), _LANES(_LANES, _LANES))
_register(operator.iadd, _arithmetic("fadd"), _LANES(_LANES, _LANES))
_register(operator.sub, _arithmetic("fsub"), _LANES(_LANES, _LANES))
_register(operator.mul, _arithmetic("fmul"), _LANES(_LANES, _LANES))
_register(operator.truediv, _arithmetic("fdiv"), _LANES(_LANES, _LANES))


@_compiled(_LANES(_BY_ROW, intp, intp))
def load(builder: Any, address: Any) -> Any:
    """``load(matrix, i, j)`` is ``matrix[i, j : j + LANES]``, running on into the next row."""
    return builder.load(builder.bitcast(address, _floats().as_pointer()), align=4)


@_compiled(void(float32[:, ::1], intp, intp, _LANES))
def store(builder: Any, address: Any, lanes: Any) -> None:
    """``store(matrix, i, j, lanes)`` writes where `load` reads."""
    builder.store(lanes, builder.bitcast(address, _floats().as_pointer()), align=4)


@_compiled(_LANES(float32))
def full(builder: Any, number: Any) -> Any:
    """A number in every lane."""
    first = builder.insert_element(_floats()(None), number, _integers().element(0))
    return builder.shuffle_vector(first, first, _integers()(None))


@_compiled(_LANES(_BY_ROW, intp, intp), _LANES(_BY_COLUMN, intp, intp))
def entry(builder: Any, address: Any) -> Any:
    """``entry(matrix, i, j)`` is ``matrix[i, j]`` in every lane."""
    return full(builder, builder.load(address))


@_compiled(_LANES(_LANES, _LANES))
def maximum(builder: Any, left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_compiled(float32(_LANES))
def largest(builder: Any, lanes: Any) -> Any:
    """The largest lane."""
    return _folded(builder, lanes, maximum)


@_compiled(float32(_LANES))
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return _folded(builder, lanes, _arithmetic("fadd"))


def _folded(builder: Any, lanes: Any, combine: Callable[..., Any]) -> Any:
    """Combine the two halves until one number is left."""
    half = LANES // 2
    while half:
        order = _integers()([lane ^ half for lane in range(LANES)])
        lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, order))
        half //= 2
    return builder.extract_element(lanes, _integers().element(0))


@_compiled(_LANES(_LANES))
def exp(builder: Any, x: Any) -> Any:
    """``e ** x`` for `x` from -87 to 0, to six digits: ``2 ** n`` times a short series in what is left."""
    floats = _floats()
    integers = _integers()

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    n = builder.fptosi(multiply_add(x, floats(1 / math.log(2)), floats(-0.5)), integers)
    rest = multiply_add(builder.sitofp(n, floats), floats(-math.log(2)), x)
    series = floats(1 / math.factorial(6))
    for power in range(5, -1, -1):
        series = multiply_add(series, rest, floats(1 / math.factorial(power)))
    exponent = builder.shl(n, integers(23))  # float32 keeps its power of two above 23 bits of fraction
    return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)
