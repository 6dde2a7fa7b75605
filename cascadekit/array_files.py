"""Named arrays in a file with a checksum, for work that is kept on disk to be resumed or reused."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from cascadekit.files import atomic_path

CHECKSUM = "crc32"


def save_arrays(arrays: Mapping[str, np.ndarray], path: Path, *, durable: bool = False) -> None:
    """Write a safetensors file in one step. `durable` waits for the disk first."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_path(path, durable=durable) as temporary:
        temporary.write_bytes(safetensors.numpy.save(contiguous, {CHECKSUM: _checksum(contiguous)}))


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """Return what `save_arrays` wrote, or None if the file is missing or damaged, so that the work must be redone.

    A power cut can leave a file of the right length with the wrong bytes.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_arrays({"steps": np.arange(3)}, Path(folder, "kept"))
    ...     load_arrays(Path(folder, "kept")), load_arrays(Path(folder, "lost"))
    ({'steps': array([0, 1, 2])}, None)
    """
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stated = (file.metadata() or {}).get(CHECKSUM)
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except OSError, safetensors.SafetensorError:
        return None
    return arrays if stated == _checksum(arrays) else None


def _checksum(arrays: Mapping[str, np.ndarray]) -> str:
    value = 0
    for name, array in sorted(arrays.items()):
        value = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), value)
        value = zlib.crc32(array.reshape(-1).data, value)
    return f"{value:08x}"
