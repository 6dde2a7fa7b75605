"""Arrays on disk by key, within a limit on their total size."""

import os
import shutil
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from cascadekit.files import atomic_path

SUFFIX = ".cascadekit-cache"
SPARE_DISK = 2**30  # left free for the results


@dataclass
class ArrayStore:
    """A cache that several processes may share. Whatever goes wrong with it only costs time.

    When it is full, it drops what has not been used since `since`, oldest first, and otherwise takes nothing more.
    Dropping the least recently used instead would never score a hit on a dataset that is larger than the limit.
    """

    folder: Path
    limit: int
    since: float = field(default_factory=time.time)
    _allowance: int = field(default=0, init=False)
    _is_full: bool = field(default=False, init=False)

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        """Return the arrays stored under `key`, if they are there and whole."""
        path = self.folder / f"{key}{SUFFIX}"
        try:
            arrays: dict[str, np.ndarray] = safetensors.numpy.load_file(path)
            os.utime(path)
        except (OSError, safetensors.SafetensorError):
            return None
        return arrays if np.array_equal(arrays.pop(SUFFIX, ()), _checksum(arrays)) else None

    def put(self, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        """Store arrays if there is room."""
        content = safetensors.numpy.save({**arrays, SUFFIX: _checksum(arrays)})
        with suppress(OSError):
            if len(content) > self._allowance and not self._is_full:
                self._make_room(len(content))
            if len(content) <= self._allowance:
                self._allowance -= len(content)
                with atomic_path(self.folder / f"{key}{SUFFIX}", durable=False) as temporary:
                    temporary.write_bytes(content)

    def _make_room(self, needed: int) -> None:
        """Claim a small share of the limit at a time, so that workers side by side overshoot it by little."""
        self.folder.mkdir(parents=True, exist_ok=True)
        share = max(needed, self.limit // 50)
        files = []
        for path in self.folder.glob(f"*{SUFFIX}"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
        free = min(self.limit - sum(size for _, size, _ in files), shutil.disk_usage(self.folder).free - SPARE_DISK)
        for used, size, path in sorted(files):
            if free >= share or used >= self.since:
                break
            path.unlink(missing_ok=True)
            free += size
        self._allowance = min(share, free)
        self._is_full = free < needed


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Files are not synced to disk, so a power cut can leave one of the right length with the wrong bytes."""
    return np.array([zlib.crc32(arrays[name].tobytes()) for name in sorted(arrays)], np.uint32)
