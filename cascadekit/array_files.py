"""Named arrays in a file, for the work that a training keeps on disk."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from cascadekit.files import atomic_path


def save_arrays(arrays: Mapping[str, np.ndarray], path: Path, *, durable: bool = False) -> None:
    """Write a safetensors file in one step. `durable` waits for the disk first."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_path(path, durable=durable) as temporary:
        temporary.write_bytes(safetensors.numpy.save(contiguous))
