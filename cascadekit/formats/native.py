"""The native format: a signature, a frame that describes the run, then a frame for each image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from cascadekit.errors import InputError
from cascadekit.files import open_regular
from cascadekit.formats.conventions import XYXY
from cascadekit.formats.frames import frame, read_entry, read_frame, record_at, record_frame
from cascadekit.formats.records import Entry, Key, Record, Results, Run
from cascadekit.formats.table import Table

SIGNATURE = b"\x89cascadekit proposals\r\n"
FORMAT_VERSION = 2  # 1 had no columns or masks


class _Header(msgspec.Struct):
    format: int
    run: Any = None


@dataclass(frozen=True)
class NativeFile:
    """A checked native file: its run, and each image's entry with the place of its frame."""

    path: Path
    run: Run
    entries: list[Entry]
    offsets: list[int]

    @classmethod
    def scan(cls, path: Path) -> NativeFile:
        """Go through a file once, without keeping its boxes."""
        with open_regular(path) as file:
            run = _read_header(file)
            entries, offsets = [], []
            for _ in range(run.shard[0] - 1, run.image_count, run.shard[1]):
                offsets.append(file.tell())
                entries.append(read_entry(file)[0])
            if file.read(1):
                raise InputError(f"{path} goes on after its last image; to join files, use `cascadekit merge`")
        return cls(path, run, entries, offsets)

    def record(self, row: int) -> Record:
        """Read one image's boxes."""
        with open_regular(self.path) as file:
            return record_at(file, self.offsets[row])


def write(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write a native file."""
    file.write(SIGNATURE + frame(_Header(FORMAT_VERSION, results.run)))
    for record in results.records():
        file.write(record_frame(record))


def read(path: Path) -> Table:
    """Read a native file's boxes."""
    source, table = NativeFile.scan(path), Table()
    for record in map(source.record, range(len(source.entries))):
        entry = record.entry
        known = {"entry": entry, "file": entry.name.file, "failure": entry.failure}
        table.add(entry.name.id, record.boxes, record.scores, XYXY, columns=record.columns, **known)
    return table


def read_run(path: str | os.PathLike[str]) -> Run:
    """Return how a native file was made: model, config, seed and versions."""
    with open_regular(Path(path)) as file:
        return _read_header(file)


def _read_header(file: BinaryIO) -> Run:
    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise InputError(f"{file.name} is not a native proposals file")
    header, _ = read_frame(file, _Header)
    if not 1 <= header.format <= FORMAT_VERSION:
        raise InputError(f"{file.name} has format version {header.format}, not {FORMAT_VERSION}: upgrade cascadekit")
    try:
        run = msgspec.convert(header.run, Run)
    except msgspec.ValidationError as error:
        raise InputError(f"{file.name} has a damaged header: {error}") from error
    if not 1 <= run.shard[0] <= run.shard[1]:
        raise InputError(f"{file.name} has a damaged header: there is no shard {run.shard[0]}/{run.shard[1]}")
    return run
