"""Joins native files and writes them in any format, without proposing again."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cascadekit.errors import ConfigError, InputError
from cascadekit.formats.catalog import output_format
from cascadekit.formats.frames import record_at
from cascadekit.formats.native import NativeFile
from cascadekit.formats.records import Results
from cascadekit.formats.writing import write
from cascadekit.runs.job import Report
from cascadekit.runs.output import Output

MISSING_NAMED = 10


def merge_files(
    paths: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None = None,
    *,
    format: str | None = None,
    exif: bool | None = None,
    overwrite: bool = False,
) -> Report:
    """Write all the shards of a job, or one whole native file, as the run would have written them itself."""
    chosen = output_format(None if out is None else Path(out), format)
    shards = _complete_set([NativeFile.scan(Path(path)) for path in paths])
    run = msgspec.structs.replace(shards[0].run, shard=(1, 1))
    # Shards take images in turn.
    places = [(shards[at % len(shards)], at // len(shards)) for at in range(run.image_count)]
    entries = [shard.entries[row] for shard, row in places]
    names = [entry.name for entry in entries]
    results = Results(run, names, lambda: (record_at(shard.path, shard.offsets[row]) for shard, row in places))
    if out is None:
        write(results, chosen, sys.stdout.buffer, exif)
    else:
        output = Output(Path(out).resolve(), chosen, exif, overwrite)
        output.refuse_inputs(shard.path for shard in shards)
        with output.claimed():
            output.publish(results)
    return Report(len(entries), failures=[entry.failure for entry in entries if entry.failure is not None])


def _complete_set(files: list[NativeFile]) -> list[NativeFile]:
    """Return the shards in order, if they are all of one job and none is missing."""
    if not files:
        raise ConfigError("name at least one native file")
    first, by_number = files[0], dict[int, NativeFile]()
    count = first.run.shard[1]
    for file in files:
        both, run = f"{first.path} and {file.path}", file.run
        if difference := first.run.settings.difference(run.settings):
            raise InputError(f"{both} were made with different settings: {difference}")
        if (run.image_digest, run.image_count) != (first.run.image_digest, first.run.image_count):
            raise InputError(f"{both} are parts of different lists of images")
        if run.shard[1] != count:
            raise InputError(f"{both} are of jobs with {count} and with {run.shard[1]} shards")
        if run.shard[0] in by_number:
            raise InputError(f"{by_number[run.shard[0]].path} and {file.path} are both shard {run.shard[0]}/{count}")
        by_number[run.shard[0]] = file
    if len(files) < count:
        missing = [n for n in range(1, min(count, len(files) + MISSING_NAMED) + 1) if n not in by_number]
        more = ", ..." if len(missing) < count - len(files) else ""
        raise InputError(f"missing shards: {', '.join(f'{number}/{count}' for number in missing)}{more}")
    return [by_number[number] for number in sorted(by_number)]
