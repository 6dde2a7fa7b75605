"""Arrays on disk by key, within a limit on their total size."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cascadekit.array_files import load_arrays, save_arrays

SUFFIX = ".cascadekit-cache"
HEADER = 128  # bytes for each array, about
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
        with suppress(OSError):
            os.utime(path)
        return load_arrays(path)

    def put(self, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        """Store arrays if there is room."""
        size = sum(array.nbytes + HEADER for array in arrays.values())
        with suppress(OSError):
            if size > self._allowance and not self._is_full:
                self._make_room(size)
            if size <= self._allowance:
                self._allowance -= size
                save_arrays(arrays, self.folder / f"{key}{SUFFIX}")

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
