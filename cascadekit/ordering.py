"""Ranking by score."""

import numpy as np

from cascadekit.arrays import Floats, Indices


def best_first(scores: Floats, count: int | None = None) -> Indices:
    """Return the rows of the `count` highest scores, best first. Equal scores keep their order."""
    # One integer key a row, score above row number, lets NumPy's vectorised unstable sort give a stable order.
    bits = (np.float32(0) - scores).astype(np.float32, copy=False).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(scores))
    if count is not None and count < len(keys):
        keys = np.partition(keys, count)[:count]
    keys.sort()
    return keys & 0xFFFFFFFF
