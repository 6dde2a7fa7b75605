"""Inside a kernel, the lanes must do what their plain definitions say."""

import numba
import numpy as np
import pytest

from cascadekit_plugins.kernels import lanes


def arithmetic(values, out):
    a, b = lanes.load(values, 1, 8), lanes.load(values, 10, 8)
    mixed = lanes.lesser(a, b) * lanes.reflected(a) - lanes.greater(a, b) / lanes.filled(3.0, 8) + b
    lanes.store(out, 2, mixed)
    return lanes.total(mixed)


def test_compiled_lanes_match_their_definitions():
    values = np.random.default_rng(0).integers(-999, 999, 25).astype(np.float32)
    plain, compiled = np.zeros((2, 12), np.float32)
    assert numba.njit(arithmetic)(values, compiled) == pytest.approx(arithmetic(values, plain), rel=1e-5)
    np.testing.assert_allclose(compiled, plain, rtol=1e-5)


def test_bytes_get_the_nearest_value_that_they_can_hold():
    def copy(values, out):
        lanes.store(out, 1, lanes.load(values, 0, 8))

    for function in (copy, numba.njit(copy)):
        out = np.full(10, 7, np.uint8)
        function(np.float32([-300, -0.4, 0.49, 0.51, 127.6, 254.4, 255.7, 1e20]), out)
        assert out.tolist() == [7, 0, 0, 0, 1, 128, 254, 255, 255, 7]


@pytest.mark.parametrize("shape", [(0,), (3,), (5, 7)])
def test_an_aligned_array_starts_on_a_cache_line(shape):
    array = lanes.aligned(shape, np.int16)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.int16, 0)


@pytest.mark.parametrize("start", [-1, 5])
def test_a_load_beyond_the_array_fails_under_bounds_checks(start):
    checked = numba.njit(boundscheck=True)(lambda array, at: lanes.total(lanes.load(array, at, 4)))
    assert checked(np.ones(8, np.float32), 4) == 4
    with pytest.raises(IndexError):
        checked(np.ones(8, np.float32), start)
