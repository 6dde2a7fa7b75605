"""Short vectors of float32 for kernels, held in the processor's SIMD registers.

numba vectorises long loops only, and the features and networks add up thousands of runs of 4 or 16 numbers. Inside a
kernel these functions and arithmetic become single instructions. Outside, they work on small arrays, which says what
they mean. After editing this file, delete numba's caches: they notice changes to a kernel's own file only.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numpy.typing import DTypeLike

from cascadekit import Floats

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


def store(array: Floats, start: int, lanes: Lanes) -> None:
    """Write the values at a flat position in a contiguous array."""
    array.reshape(-1)[start : start + len(lanes)] = lanes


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


def no_products(factors: np.ndarray, count: int) -> np.ndarray:
    """Return `count` sums, a constant number, for `add_products`: float32, or int32 for int16 factors."""
    return np.zeros(count, np.float32 if factors.dtype == np.float32 else np.int32)


def add_products(sums: np.ndarray, weights: np.ndarray, start: int, values: np.ndarray, index: int) -> np.ndarray:
    """Add to each sum its own weight times the value at `index`. With int16, do so for two neighbours at once."""
    depth = 4 // values.itemsize
    own = weights.reshape(-1)[start : start + len(sums) * depth].reshape(-1, depth)
    added: np.ndarray = sums + own.astype(sums.dtype) @ values.reshape(-1)[index : index + depth]
    return added


def as_floats(sums: np.ndarray) -> Lanes:
    """Return the sums of `add_products` as ordinary lanes."""
    return sums.astype(np.float32)


class _LanesType(types.Type):
    def __init__(self, count: int, is_whole: bool = False) -> None:
        self.count, self.is_whole = count, is_whole
        super().__init__(f"{'Whole' * is_whole}Lanes{count}")


class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, _vector(lanes))  # type: ignore[no-untyped-call]


def _vector(lanes: _LanesType) -> Any:
    return ir.VectorType(ir.IntType(32) if lanes.is_whole else ir.FloatType(), lanes.count)


def _of_count(count: Any, is_whole: bool = False) -> _LanesType | None:
    return _LanesType(count.literal_value, is_whole) if isinstance(count, types.IntegerLiteral) else None


def _alike(first: Any, second: Any) -> _LanesType | None:
    return first if isinstance(first, _LanesType) and first == second and not first.is_whole else None


def _is_flat(array: Any, dtype: Any = types.float32) -> bool:
    return isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"


def _of_products(sums: Any, weights: Any, start: Any, values: Any, index: Any) -> _LanesType | None:
    if not isinstance(sums, _LanesType):
        return None
    factor = types.int16 if sums.is_whole else types.float32
    return sums if _is_flat(weights, factor) and _is_flat(values, factor) else None


def _address(context: Any, builder: Any, signature: Any, values: Any, content: Any, first: int = 0) -> Any:
    """Point to `content` at the array and position that are the arguments `first` and the next."""
    data = context.make_array(signature.args[first])(context, builder, values[first]).data
    start = context.cast(builder, values[first + 1], signature.args[first + 1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), content.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values, _vector(signature.return_type)), align=4)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=4)
    return context.get_dummy_value()


def _emit_add_products(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums, count = values[0], signature.return_type.count
    weights = builder.load(_address(context, builder, signature, values, sums.type, 1), align=2)
    value = builder.load(_address(context, builder, signature, values, sums.type.element, 3), align=2)
    factors = weights, _spread(builder, value, count)
    if not signature.return_type.is_whole:
        return builder.fadd(sums, builder.fmul(*factors, flags=["contract"]), flags=["contract"])
    # LLVM knows this shape, and gives x86 one instruction for it that does twice the work of a float's.
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(factor, narrow), wide) for factor in factors))
    return builder.add(sums, builder.add(*(_pick(builder, products, range(odd, 2 * count, 2)) for odd in (0, 1))))


def _emit_as_floats(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.sitofp(values[0], _vector(signature.return_type)) if signature.args[0].is_whole else values[0]


def _emit_zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return ir.Constant(_vector(signature.return_type), None)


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
_teach(store, (*_PLACE, _LanesType), lambda a, start, lanes: types.none if _is_flat(a) else None, _emit_store)
_teach(filled, (types.Float, types.Integer), lambda value, count: _of_count(count), _emit_filled)
_teach(lesser, _PAIR, _alike, _emit_choice("<"))
_teach(greater, _PAIR, _alike, _emit_choice(">"))
_teach(reflected, (_LanesType,), lambda lanes: lanes, _emit_reflected)
_teach(total, (_LanesType,), lambda lanes: types.float32, _emit_total)
_teach(no_products, _PLACE, lambda factors, count: _of_count(count, _is_flat(factors, types.int16)), _emit_zeros)
_teach(add_products, (_LanesType, *_PLACE, *_PLACE), _of_products, _emit_add_products)
_teach(as_floats, (_LanesType,), lambda sums: _LanesType(sums.count), _emit_as_floats)
_teach(operator.add, _PAIR, _alike, _emit_arithmetic("fadd"))
_teach(operator.sub, _PAIR, _alike, _emit_arithmetic("fsub"))
_teach(operator.mul, _PAIR, _alike, _emit_arithmetic("fmul"))
_teach(operator.truediv, _PAIR, _alike, _emit_arithmetic("fdiv"))
