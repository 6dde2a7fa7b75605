"""COCO's compressed RLE: each run, less the one two places before it, in groups of five bits from the lowest up."""

import numpy as np

from cascadekit.errors import InputError

FIRST_CHARACTER, MORE, SIGN = 48, 32, 16
LONGEST = 7  # groups, which hold any difference of two uint32


def compressed(runs: np.ndarray) -> str:
    """Return the `counts` that pycocotools has for these runs.

    >>> compressed(np.array([2, 3, 100, 1]))
    '23T3N'
    """
    values = runs.astype(np.int64)
    values[3:] -= runs[1:-2]
    lengths = np.frexp(np.where(values < 0, ~values, values))[1] // 5 + 1  # with a bit for the sign
    ends = np.cumsum(lengths)
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    groups = np.repeat(values, lengths) >> 5 * places & 31 | MORE
    groups[ends - 1] -= MORE
    return str((groups + FIRST_CHARACTER).astype(np.uint8).tobytes().decode())


def expanded(counts: bytes) -> np.ndarray:
    """Return the runs that `compressed` was given."""
    groups = np.frombuffer(counts, np.uint8).astype(np.int64) - FIRST_CHARACTER
    ends = np.flatnonzero(groups < MORE) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or ends[-1] != len(groups) or (groups >> 6).any() or lengths.max() > LONGEST:
        raise InputError("a mask is not COCO's RLE")
    places = np.arange(len(groups)) - np.repeat(ends - lengths, lengths)
    runs: np.ndarray = np.add.reduceat((groups & 31) << 5 * places, ends - lengths)
    runs -= (groups[ends - 1] // SIGN) << 5 * lengths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    if (runs >> 32).any():
        raise InputError("a mask has a run of an impossible length")
    return runs
