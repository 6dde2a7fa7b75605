"""What the commands `propose` and `find` do, as functions."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from cascadekit.assembly.identity import identify
from cascadekit.core.cascade import Cascade, check_top
from cascadekit.errors import ConfigError
from cascadekit.formats.catalog import Format, output_format
from cascadekit.formats.records import Results
from cascadekit.formats.writing import keys_for, write
from cascadekit.images import check_value_range
from cascadekit.parallel import WorkerLostError, check_jobs
from cascadekit.runs import protection
from cascadekit.runs.copies import Copier
from cascadekit.runs.inputs import Listing, find_inputs
from cascadekit.runs.job import Job, Report
from cascadekit.runs.journal import Header, Journal
from cascadekit.runs.output import JOURNAL, PUBLISHED, Output
from cascadekit.runs.pictures import Pictures
from cascadekit.runs.provenance import describe_run, setting_paths, settings_for
from cascadekit.runs.search import Search
from cascadekit.runs.worker import Worker

PathLike = str | os.PathLike[str]

SAME_JOB = 0.5  # if a smaller share of the images done is left unchanged, the folder has been filled with others


def propose_files(
    cascade: Cascade,
    paths: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    top: int = 1000,
    min_size: float | None = None,
    draw_top: int = 10,
    **options: Any,
) -> Report:
    """Propose for images, videos, folders or one dataset, and write the results to `out` or to standard output.

    After an interruption or a failed image, the same call does only what is missing.

    Args:
        options: Those of `cascadekit propose`: `format`, `every`, `split`, `images`, `exif`, `value_range`, `draw`,
            `crops`, `shard` as a pair, `overwrite`, `restart` and `jobs`. `fork` is that of `map_images`,
            `model_name` is recorded with the results, and `protected` are further files that are never replaced.
    """
    check_top(top)
    return _run(Search(cascade, top, None, min_size), paths, out, draw_top, **options)


def find_files(
    cascade: Cascade,
    paths: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    confidence: float | None = None,
    min_size: float | None = None,
    **options: Any,
) -> Report:
    """Find the objects in files, as `cascadekit find` does. The other arguments are those of `propose_files`."""
    search = Search(cascade, None, cascade.cut if confidence is None else confidence, min_size)
    return _run(search, paths, out, None, **options)


def _run(
    search: Search,
    paths: PathLike | Sequence[PathLike],
    out: PathLike | None,
    draw_top: int | None,
    *,
    format: str | None = None,
    every: int | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    exif: bool | None = None,
    value_range: tuple[float, float] | None = None,
    draw: PathLike | None = None,
    crops: PathLike | None = None,
    shard: tuple[int, int] = (1, 1),
    overwrite: bool = False,
    restart: bool = False,
    jobs: int = 1,
    fork: bool = False,
    model_name: str = "",
    protected: Sequence[Path] = (),
) -> Report:
    chosen, cascade, shard = output_format(None if out is None else Path(out), format), search.cascade, (*shard,)
    check_jobs(jobs)
    check_value_range(value_range)
    _check_shard(shard, chosen)
    if every is not None and not (isinstance(every, Integral) and every >= 1):
        raise ConfigError(f"every must be a whole number of at least 1, not {every!r}")
    draw, crops = (None if folder is None else Path(folder).resolve() for folder in (draw, crops))
    output = None if out is None else Output(Path(out).resolve(), chosen, exif, overwrite, shard)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    listing = Listing(every is not None, output.folders if output else (), crops)
    inputs = find_inputs(given, split, None if images is None else Path(images), exif, listing)
    if every is not None and not inputs.has_videos:
        raise ConfigError("--every chooses among the frames of videos, but there are none")
    if inputs.has_videos and draw is not None and shard[1] > 1:
        raise ConfigError("a shard has only some frames of a video, so it cannot draw one")

    value_range = None if value_range is None else (float(value_range[0]), float(value_range[1]))
    settings = settings_for(search, value_range, int(every or 1) if inputs.has_videos else None)
    run = describe_run(cascade, settings, model_name, inputs, shard)
    names = [(inputs.frame(task, 0) if task.is_video else task).name for task in inputs.tasks]
    keys_for(chosen, names, run)  # a clash is found before the work, not after it
    protection.check_picture_folders(draw, crops, inputs, output)
    if output is not None:
        protection.check_output(output, inputs, [*protected, *setting_paths(cascade).values()])
    pictures = Pictures(draw, draw_top, crops, settings)
    job = Job(Worker(search, value_range, pictures), inputs, run, jobs, fork, overwrite)
    if output is None:
        _print(job, chosen, exif)
    else:
        with output.claimed():
            _save(job, output, restart)
    return job.report


def _print(job: Job, format: Format, exif: bool | None) -> None:
    """Write to standard output, images as they arrive, and nothing at all if every one fails."""
    sys.stdout.flush()
    if job.inputs.has_videos:
        with TemporaryFile() as file:
            results = job.fill(Journal(file))
            if len(job.report.failures) < job.report.images:
                write(results, format, sys.stdout.buffer, exif)
        return
    entries, records = job.streamed()
    with closing(records):
        first = []
        for record in records:
            first.append(record)
            if record.entry.failure is None:
                write(Results(job.run, entries, lambda: chain(first, records)), format, sys.stdout.buffer, exif)
                break


def _save(job: Job, output: Output, restart: bool) -> None:
    """Bring the journal up to date, then write the output from it."""
    path, report, is_finished = output.work / JOURNAL, job.report, False
    file = path.open("a+b")
    journal = Journal(file)
    try:
        with file, closing(Copier(job.inputs, job.run.settings.value_range)) as copier:
            is_same_job = _take_over(journal, job, output, restart)
            results = replace(job.fill(journal), copy_image=copier)
            if len(report.failures) < report.images or job.run.shard[1] > 1:  # a merge needs every shard
                output.publish(results, is_same_job)
            is_finished = not report.failures
    except (KeyboardInterrupt, OSError, WorkerLostError) as error:
        error.add_note(f"what is done is kept in {output.work}: run the same command to resume")
        raise
    finally:
        if is_finished or not (len(journal) or (output.work / PUBLISHED).exists()):
            path.unlink()


def _take_over(journal: Journal, job: Job, output: Output, restart: bool) -> bool:
    """Make the journal this run's, or refuse to. Return whether it was of the same images."""
    stamps = job.stamps.values()
    stranger = journal.stranger(stamps)
    is_same_job = stranger is None and journal.share_among(stamps) >= SAME_JOB
    output.check(is_same_job)
    identity = identify(job.worker.search.cascade, sample=tuple)  # the sample is compared below, when there is one
    header = Header(job.run.settings, job.run.shard, identity.digest)
    if journal.header is None or not len(journal) or restart or (stranger is not None and output.overwrite):
        journal.start(header)
    elif (
        difference := journal.header.difference(header)
        or (stranger and f"other images, such as {stranger}")
        or (identity.unvouched and not job.repeats_itself(journal) and "results that the model no longer gives")
    ):
        raise ConfigError(f"{output.work} holds an unfinished run with {difference}: pass --restart to discard it")
    return is_same_job


def _check_shard(shard: tuple[int, int], format: Format) -> None:
    if not 1 <= shard[0] <= shard[1]:
        raise ConfigError(f"there is no shard {shard[0]}/{shard[1]}: they are counted from 1")
    if shard[1] > 1 and format.name != "native":
        raise ConfigError("a shard is written in the native format, as with --out part1.proposals; merge converts")
