"""Short vectors of float32 for kernels, held in the processor's SIMD registers.

numba vectorises long loops only, and the features add up thousands of runs of 4 or 16 numbers. Inside a
kernel these functions and arithmetic become single instructions. Outside, they work on small arrays, which says what
they mean.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

from cascadekit import Floats, Pixels

Lanes = Floats

# The floats in one register, by the features that numba compiles for, which are also part of its cache's key.
_FEATURES = vars(config)["CPU_FEATURES"]
LANES = 16 if "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES) else 8


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no load of lanes straddles two. Not for kernels."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


def load(array: Floats, start: int, count: int) -> Lanes:
    """Return `count` values, a constant, from a flat position in a contiguous array."""
    return array.reshape(-1)[start : start + count].copy()


def store(array: Floats | Pixels, start: int, lanes: Lanes) -> None:
    """Write the values at a flat position in a contiguous array. One of bytes gets the nearest that it can hold."""
    array.reshape(-1)[start : start + len(lanes)] = np.clip(lanes + 0.5, 0, 255) if array.dtype == np.uint8 else lanes


def filled(value: float | np.floating, count: int) -> Lanes:
    """Return `count` copies of a value, a constant number."""
    return np.full(count, value, np.float32)


def greater(first: Lanes, second: Lanes) -> Lanes:
    """Return the larger value of each lane."""
    return np.maximum(first, second)


def lesser(first: Lanes, second: Lanes) -> Lanes:
    """Return the smaller value of each lane."""
    return np.minimum(first, second)


def reflected(lanes: Lanes) -> Lanes:
    """Keep the first lane and reverse the others, as a mirror does to evenly spaced orientations."""
    return lanes[-np.arange(len(lanes))]


def total(lanes: Lanes) -> np.float32:
    """Return the sum of the lanes."""
    return np.float32(lanes.sum())


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _vector(lanes))  # type: ignore[no-untyped-call]


def _vector(lanes: _LanesType) -> Any:
    return ir.VectorType(ir.FloatType(), lanes.count)


def _of_count(count: Any) -> _LanesType | None:
    return _LanesType(count.literal_value) if isinstance(count, types.IntegerLiteral) else None


def _alike(first: Any, second: Any) -> _LanesType | None:
    return first if isinstance(first, _LanesType) and first == second else None


def _is_flat(array: Any, *others: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype in (types.float32, *others) and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, values: Any, content: Any) -> Any:
    """Point to `content` at the array and position that are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:  # as NUMBA_BOUNDSCHECK asks
        for end in (start, builder.add(start, start.type(content.count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), content.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values, _vector(signature.return_type)), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = _as_bytes(builder, values[2]) if signature.args[0].dtype == types.uint8 else values[2]
    builder.store(lanes, _address(context, builder, signature, values, lanes.type), align=1)
    return context.get_dummy_value()


def _as_bytes(builder: Any, vector: Any) -> Any:
    vector = builder.fadd(vector, vector.type(0.5))
    for comparison, end in ((">", vector.type(0.0)), ("<", vector.type(255.0))):
        vector = builder.select(builder.fcmp_ordered(comparison, vector, end), vector, end)
    return builder.fptoui(vector, ir.VectorType(ir.IntType(8), vector.type.count))


def _emit_filled(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[0], signature.args[0], types.float32)
    return _spread(builder, value, signature.return_type.count)


def _emit_choice(comparison: str) -> Callable[..., Any]:
    return lambda context, builder, signature, values: builder.select(
        builder.fcmp_ordered(comparison, *values), *values
    )


def _emit_reflected(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    count = signature.args[0].count
    return _pick(builder, values[0], [-lane % count for lane in range(count)])


def _emit_total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = values[0]
    while half := vector.type.count // 2:
        vector = builder.fadd(*(_pick(builder, vector, range(start, start + half)) for start in (0, half)))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _emit_arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda context, builder, signature, values: getattr(builder, instruction)(*values, flags=["contract"])


def _spread(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * count)


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _teach(function: Any, arguments: tuple[Any, ...], result: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Tell numba the type that a call returns, or None for arguments that do not fit, and the code to emit."""
    extending.type_callable(function)(lambda context: result)
    extending.lower_builtin(function, *arguments)(emit)


_PLACE, _PAIR = (types.Array, types.Integer), (_LanesType, _LanesType)
extending.register_model(_LanesType)(_LanesModel)
_teach(load, (*_PLACE, types.Integer), lambda a, start, count: _of_count(count) if _is_flat(a) else None, _emit_load)
_teach(
    store, (*_PLACE, _LanesType), lambda a, start, lanes: types.none if _is_flat(a, types.uint8) else None, _emit_store
)
_teach(filled, (types.Float, types.Integer), lambda value, count: _of_count(count), _emit_filled)
_teach(lesser, _PAIR, _alike, _emit_choice("<"))
_teach(greater, _PAIR, _alike, _emit_choice(">"))
_teach(reflected, (_LanesType,), lambda lanes: lanes, _emit_reflected)
_teach(total, (_LanesType,), lambda lanes: types.float32, _emit_total)
_teach(operator.add, _PAIR, _alike, _emit_arithmetic("fadd"))
_teach(operator.sub, _PAIR, _alike, _emit_arithmetic("fsub"))
_teach(operator.mul, _PAIR, _alike, _emit_arithmetic("fmul"))
_teach(operator.truediv, _PAIR, _alike, _emit_arithmetic("fdiv"))
