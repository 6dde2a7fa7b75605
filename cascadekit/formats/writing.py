"""Writes results in any format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from cascadekit.errors import InputError
from cascadekit.formats.catalog import Format, OneFile
from cascadekit.formats.records import Key, Name, Record, Results, Run
from cascadekit.formats.turning import turned


def keys_for(format: Format, names: Sequence[Name], run: Run) -> list[Key]:
    """Return what the format calls each image. Two images that it would take for one are refused."""
    seen: dict[Key, Name] = {}
    for name in names:
        if (key := format.key(name, run)) in seen:
            both = " and ".join(f"{one.file} (id {one.id!r})" for one in (seen[key], name))
            raise InputError(f"the format {format.name} would call both {both} {key!r}: rename one")
        seen[key] = name
    return list(seen)


def write(results: Results, format: Format, target: Path | BinaryIO, exif: bool | None = None) -> None:
    """Write to a stream, or to a path that does not exist yet. `exif` overrides the format's own habit."""
    keys = keys_for(format, results.names, results.run)
    wanted = format.exif if exif is None else exif
    facing = replace(results, records=lambda: (_turned(record, wanted) for record in results.records()))
    if not isinstance(format.storage, OneFile):
        assert isinstance(target, Path)
        target.mkdir()
        format.storage.write(facing, keys, target)
    elif isinstance(target, Path):
        with target.open("xb") as file:
            format.storage.write(facing, keys, file)
            file.flush()
            os.fsync(file.fileno())
    else:
        format.storage.write(facing, keys, target)


def _turned(record: Record, exif: bool | None) -> Record:
    entry = record.entry
    if exif is None or exif == entry.exif:
        return record
    found = turned(record.proposals, entry.orientation if entry.exif else 1, entry.orientation if exif else 1)
    return Record.of(msgspec.structs.replace(entry, exif=exif), found)
