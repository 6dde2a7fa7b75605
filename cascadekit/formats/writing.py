"""Writes results in any format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from cascadekit.errors import InputError
from cascadekit.files import LONGEST_NAME, printable
from cascadekit.formats.catalog import Format, OneFile
from cascadekit.formats.description import Description, checksums
from cascadekit.formats.folders import FilePerImage
from cascadekit.formats.records import Habit, Key, Name, Record, Results, Run
from cascadekit.formats.turning import turn_for, turned


def keys_for(format: Format, names: Sequence[Name], run: Run) -> list[Key]:
    """Return what the format calls each image. Two images that it would take for one are refused."""
    seen: dict[Key, Name] = {}
    for name in names:
        if (key := format.key(name, run)) in seen:
            both = " and ".join(f"{one.file} (id {one.id!r})" for one in (seen[key], name))
            raise InputError(f"the format {format.name} would call both {both} {key!r}: rename one")
        if (
            isinstance(format.storage, FilePerImage)
            and len(os.fsencode(f"{key}{format.storage.ending}")) > LONGEST_NAME
        ):
            raise InputError(f"the format {format.name} would need too long a file name for {name.file}: rename it")
        seen[key] = name
    return list(seen)


def write(results: Results, format: Format, target: Path | BinaryIO, exif: bool | None = None) -> None:
    """Write to a stream, or to a path that does not exist yet. `exif` overrides the format's own habit."""
    keys, habit = keys_for(format, results.names, results.run), format.exif if exif is None else exif
    facing = replace(results, records=lambda: (_turned(record, habit) for record in results.records()))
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


def describe(results: Results, format: Format, written: Path, exif: bool | None) -> Description:
    """Return the description of what `write` has put at a path."""
    keys = [printable(str(key)) for key in keys_for(format, results.names, results.run)]
    entries, habit = dict(zip(keys, results.entries, strict=True)), format.exif if exif is None else exif
    if habit is None and len(ways := {entry.exif for entry in results.entries if entry.orientation != 1}) == 1:
        habit = ways.pop()
    return Description(
        format.name,
        habit,
        msgspec.to_builtins(results.run.settings),
        checksums(written),
        {key: printable(entry.name.file) for key, entry in entries.items()},
        {key: printable(entry.failure) for key, entry in entries.items() if entry.failure is not None},
    )


def _turned(record: Record, habit: Habit) -> Record:
    entry = record.entry
    if habit is None or habit == entry.exif:
        return record
    opencv = entry.opencv or entry.orientation
    found = turned(record.proposals, entry.turn, turn_for(habit, entry.orientation, opencv))
    return Record.of(msgspec.structs.replace(entry, exif=bool(habit)), found)
