"""The matrix product behind every layer, in float32 or, twice as fast, in 16-bit whole numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cascadekit import Floats, Indices, kernel
from cascadekit_plugins.kernels.lanes import (
    LANES,
    add_products,
    aligned,
    as_floats,
    filled,
    greater,
    load,
    no_products,
    store,
)

TILE = 8  # outputs worked on together, which keeps two multipliers with a latency of four busy
LARGEST_VALUE = 2**12 - 1  # finer than the bfloat16 of training, and leaves the weights most of a 32-bit sum


class Weights(NamedTuple):
    """A layer's matrix, laid out for `products`.

    Attributes:
        factors: (blocks of outputs, runs, steps of a run, LANES, inputs a step).
        units: What a factor of one stands for, by output.
        biases: By output.
    """

    factors: np.ndarray
    units: Floats
    biases: Floats


def pack(matrix: Floats, runs: int, whole: bool) -> Weights:
    """Lay out an (inputs + 1, outputs) matrix, with the bias last, whose inputs come in `runs` stretches."""
    matrix = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % LANES)))
    factors, units = matrix[:-1], np.ones(matrix.shape[1], np.float32)
    if whole:
        # No input can overflow a sum, as an output's rounded factors add up to no more than this.
        room, sizes = 2**31 // LARGEST_VALUE - len(factors), np.abs(factors)
        units = np.maximum(np.maximum(sizes.sum(axis=0) / room, sizes.max(axis=0) / (2**15 - 2)), 1e-30)
        factors = np.rint(factors / units).astype(np.int16)
    depth = 4 // factors.itemsize
    factors = factors.reshape(runs, -1, len(units))
    factors = np.pad(factors, ((0, 0), (0, -factors.shape[1] % depth), (0, 0)))
    factors = factors.reshape(runs, -1, depth, len(units) // LANES, LANES).transpose(3, 0, 1, 4, 2)
    laid_out = aligned(factors.shape, factors.dtype)
    laid_out[...] = factors
    return Weights(laid_out, units, matrix[-1])


@kernel
def rounded(maps: Floats, above: int, beside: int) -> tuple[NDArray[np.int16], Floats]:
    """Return (count, rows, length) maps as flat whole numbers within margins of zeros, and each map's unit."""
    count, rows, length = maps.shape
    row_step = length + 2 * beside
    # A run of odd length reads one value further, which its factors ignore.
    out, units = np.zeros(count * (rows + 2 * above) * row_step + 1, np.int16), np.empty(count, np.float32)
    sizes = maps.view(np.int32)  # without their signs, floats order as their bits do, and that vectorises
    for index in range(count):
        largest = np.int32(0)
        for row in range(rows):
            for place in range(length):
                largest = np.int32(max(largest, np.int32(sizes[index, row, place] & 0x7FFFFFFF)))
        units[index] = max(float(np.int32(largest).view(np.float32)), 1e-30) / LARGEST_VALUE
        scale = np.float32(1) / units[index]
        for row in range(rows):
            start = np.uintp((index * (rows + 2 * above) + above + row) * row_step + beside)
            for place in range(length):
                out[start + np.uintp(place)] = np.int32(np.rint(maps[index, row, place] * scale))
    return out, units


@kernel
def products(x: np.ndarray, units: Floats, starts: Indices, run_step: int, weights: Weights, floor: float) -> Floats:
    """Multiply patches of the flat `x` by `weights`, add the biases, and raise what is below `floor`.

    The patch of output `i` is several runs of `x`, the first at `starts[i]` and each `run_step` after the last.
    `units` is what a one in `x` stands for, in all patches or in each.
    """
    factors = weights.factors
    blocks, runs, steps, _, depth = factors.shape
    out = np.empty((len(starts) + TILE, blocks * LANES), np.float32)
    lowest, tile = filled(floor, LANES), np.empty(TILE, np.intp)
    for first in range(0, len(starts), TILE):
        for row in range(TILE):
            tile[row] = starts[min(first + row, len(starts) - 1)]
        a, b, c, d, e, f, g, h = tile[0], tile[1], tile[2], tile[3], tile[4], tile[5], tile[6], tile[7]
        position = 0
        for block in range(blocks):
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = sum_g = sum_h = no_products(x, LANES)
            for run in range(runs):
                step = run * run_step
                for _ in range(steps):
                    sum_a = add_products(sum_a, factors, position, x, a + step)
                    sum_b = add_products(sum_b, factors, position, x, b + step)
                    sum_c = add_products(sum_c, factors, position, x, c + step)
                    sum_d = add_products(sum_d, factors, position, x, d + step)
                    sum_e = add_products(sum_e, factors, position, x, e + step)
                    sum_f = add_products(sum_f, factors, position, x, f + step)
                    sum_g = add_products(sum_g, factors, position, x, g + step)
                    sum_h = add_products(sum_h, factors, position, x, h + step)
                    step, position = step + depth, position + depth * LANES
            own_units, biases = load(weights.units, block * LANES, LANES), load(weights.biases, block * LANES, LANES)
            for row, total in enumerate((sum_a, sum_b, sum_c, sum_d, sum_e, sum_f, sum_g, sum_h)):
                unit = own_units * filled(units[min(first + row, len(units) - 1)], LANES)
                store(out, ((first + row) * blocks + block) * LANES, greater(as_floats(total) * unit + biases, lowest))
    return out[: len(starts)]
