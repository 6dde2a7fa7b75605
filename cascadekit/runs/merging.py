"""Joins native files and writes them in any format, without proposing again."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from cascadekit.errors import ConfigError, InputError
from cascadekit.formats.catalog import output_format
from cascadekit.formats.native import NativeFile
from cascadekit.formats.records import Results
from cascadekit.formats.writing import write
from cascadekit.runs import protection
from cascadekit.runs.copies import Copier
from cascadekit.runs.inputs import Inputs, Listing, find_inputs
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
    images: str | os.PathLike[str] | None = None,
) -> Report:
    """Write all the shards of a job, or one whole native file, as the run would have written them itself.

    A dataset holds copies of the images, so it needs `images`: the folder, video or dataset that the run was given.
    """
    chosen = output_format(None if out is None else Path(out), format)
    if chosen.is_dataset and images is None:
        raise ConfigError(f"the format {chosen.name} holds the images: pass --images with what the run was given")
    shards = _complete_set([NativeFile.scan(Path(path)) for path in paths])
    run = msgspec.structs.replace(shards[0].run, shard=(1, 1), samples=[])
    # Shards take images in turn.
    places = [(shards[at % len(shards)], at // len(shards)) for at in range(run.image_count)]
    entries = [shard.entries[row] for shard, row in places]
    output = None if out is None else Output(Path(out).resolve(), chosen, exif, overwrite)
    inputs = Inputs((), [])
    if images is not None and output is not None:
        inputs = find_inputs([Path(images)], None, None, exif, Listing(run.settings.every is not None, output.folders))
    with closing(Copier(inputs, run.settings.value_range)) as copier:
        results = Results(run, entries, lambda: (shard.record(row) for shard, row in places), copier)
        if output is None:
            write(results, chosen, sys.stdout.buffer, exif)
        else:
            protection.check_output(output, inputs, [shard.path for shard in shards])
            with output.claimed():
                output.check(may_be_own=False)
                output.publish(results, may_be_own=False)
    return Report(len(entries), failures=[entry.failure for entry in entries if entry.failure is not None])


def _complete_set(files: list[NativeFile]) -> list[NativeFile]:
    """Return the shards in order, if they are all of one job and none is missing."""
    if not files:
        raise ConfigError("name at least one native file")
    first, by_number = files[0], dict[int, NativeFile]()
    count, samples = first.run.shard[1], dict[int, tuple[str, Path]]()
    for file in files:
        both, run = f"{first.path} and {file.path}", file.run
        if difference := first.run.settings.difference(run.settings):
            raise InputError(f"{both} were made with different settings: {difference}")
        if (run.image_digest, run.image_count) != (first.run.image_digest, first.run.image_count):
            raise InputError(f"{both} are parts of different lists of images")
        for place, sample in enumerate(run.samples):
            if sample is not None and (known := samples.setdefault(place, (sample, file.path)))[0] != sample:
                raise InputError(f"{known[1]} and {file.path} are parts of different images that have the same names")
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
