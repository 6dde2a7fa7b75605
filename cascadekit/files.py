"""Finding and reading users' files, and writing files so that a reader never sees half of one."""

import io
import os
import re
import stat
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cascadekit.errors import InputError

LARGEST_FILE = 2**32
LONGEST_NAME = 255  # bytes
ENDING_ROOM = 20
# Folders that archivers and file systems add.
CLUTTER = ("__MACOSX", "@eaDir", "lost+found")


@contextmanager
def atomic_path(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path that replaces `path` if the block succeeds. `durable` waits for the disk first."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield temporary
        if durable:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def open_regular(path: Path) -> io.BufferedReader:
    """Open a file for reading. A pipe or a device is refused, since it may never end."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path} is not a file")
    return path.open("rb")


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    """Return a file's content, unless it is longer than `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB")
        with open_regular(path) as file:
            return file.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    """Return the content of a UTF-8 file."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason} at byte {error.start}): save it as UTF-8") from None


def checksum(path: Path, limit: int | None = None) -> str:
    """Return a file's length, and the CRC-32 of all of it or of about its first `limit` bytes."""
    with open_regular(path) as file:
        crc = 0
        while (limit is None or file.tell() < limit) and (block := file.read(2**18)):
            crc = zlib.crc32(block, crc)
        return f"{file.seek(0, os.SEEK_END)}-{crc:08x}"


def printable(name: str) -> str:
    r"""Return a name that UTF-8 can hold. The bytes of a file name that are not UTF-8 are written as in a URL.

    >>> printable("caf\udce9")
    'caf%E9'
    """
    return name if name.isascii() else re.sub("[\ud800-\udfff]", lambda found: f"%{ord(found[0]) % 256:02X}", name)


def fitted(name: str) -> str:
    """Return a file name that has room for an ending. A long one is cut, and kept distinct by a hash."""
    encoded, room = os.fsencode(name), LONGEST_NAME - ENDING_ROOM
    return name if len(encoded) <= room else f"{encoded[: room - 9].decode(errors='ignore')}~{zlib.crc32(encoded):08x}"


def folder_and_name(path: str | Path) -> str:
    """Return "parent folder/file name", by which some tools know an image."""
    return "/".join(os.path.abspath(path).split(os.sep)[-2:])  # noqa: PTH100, PTH206 (links are not to be resolved)


def files_below(folder: Path) -> list[Path]:
    """Return the files at any depth below a folder, sorted, without hidden ones. Linked folders are followed."""
    return list(_walk(folder, frozenset()))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:
        return
    with os.scandir(folder) as scan:
        entries = sorted((entry.name, entry.is_dir()) for entry in scan)
    for name, is_folder in entries:
        if name.startswith(".") or name in CLUTTER:
            continue
        if is_folder:
            yield from _walk(folder / name, ancestors | {real})
        else:
            yield folder / name
