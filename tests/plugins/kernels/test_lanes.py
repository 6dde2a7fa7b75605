"""Inside a kernel, the lanes must do what their plain definitions say."""

import platform
import re

import numba
import numpy as np
import pytest

from cascadekit_plugins.kernels import lanes


def arithmetic(values, out):
    a, b = lanes.load(values, 1, 8), lanes.load(values, 10, 8)
    mixed = lanes.lesser(a, b) * lanes.reflected(a) - lanes.greater(a, b) / lanes.filled(3.0, 8) + b
    lanes.store(out, 2, mixed)
    return lanes.total(mixed)


def products(values, out):
    sums = lanes.add_products(lanes.no_products(values, 8), values, 1, values, 20)
    sums = lanes.as_floats(lanes.add_products(sums, values, 4, values, 23))
    lanes.store(out, 0, sums)
    return lanes.total(sums)


@pytest.mark.parametrize(("function", "dtype"), [(arithmetic, "f4"), (products, "f4"), (products, "i2")])
def test_compiled_lanes_match_their_definitions(function, dtype):
    values = np.random.default_rng(0).integers(-999, 999, 25).astype(dtype)
    plain, compiled = np.zeros((2, 12), np.float32)
    assert numba.njit(function)(values, compiled) == pytest.approx(function(values, plain), rel=1e-5)
    np.testing.assert_allclose(compiled, plain, rtol=1e-5)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names instructions of x86")
def test_the_compiler_finds_the_instruction_for_whole_products():
    compiled = numba.njit(products)
    compiled(np.zeros(25, np.int16), np.zeros(8, np.float32))
    assert re.search("pmaddwd|vpdpwssd", "".join(compiled.inspect_asm().values()))


@pytest.mark.parametrize("shape", [(0,), (3,), (5, 7)])
def test_an_aligned_array_starts_on_a_cache_line(shape):
    array = lanes.aligned(shape, np.int16)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.int16, 0)
