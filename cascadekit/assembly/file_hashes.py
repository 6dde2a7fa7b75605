"""Hashes of files and folders by content, so that copying, moving or touching them changes nothing."""

import hashlib
import os
import stat
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

LARGEST_HASHED = 2**28  # bytes of a file or a folder; beyond that, sizes and times stand for the content
MOST_FILES = 200_000


class Stamp(NamedTuple):
    """A file's size and times. Unlike the time of modification, that of change cannot be set back."""

    size: int
    modified: int
    changed: int


def stamp(path: Path) -> Stamp | None:
    """Return a regular file's stamp."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else None


def stamps_at(path: Path) -> dict[Path, Stamp] | None:
    """Return the stamp of a file, or those of a folder's files. None if there are too many to go through."""
    files = list(islice(_below(path), MOST_FILES + 1)) if os.path.isdir(path) else [path]  # noqa: PTH112 (never raises)
    return None if len(files) > MOST_FILES else {file: found for file in files if (found := stamp(file))}


def content_hash(root: Path, stamps: dict[Path, Stamp]) -> bytes:
    """Hash files with their places below `root`."""
    is_small = sum(found.size for found in stamps.values()) <= LARGEST_HASHED
    hasher = hashlib.sha256()
    for path, found in stamps.items():
        hasher.update(os.fsencode(path).removeprefix(os.fsencode(root)))
        hasher.update(_content(path, found) if is_small else repr(found[:2]).encode())
    return hasher.digest()


def _below(folder: Path) -> Iterator[Path]:
    """Leave out hidden files, editors' backups, and the caches of Python and numba."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        yield from (Path(parent, name) for name in sorted(files) if not (name.startswith(".") or name.endswith("~")))


@lru_cache(maxsize=2**14)
def _content(path: Path, version: Stamp) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b""
