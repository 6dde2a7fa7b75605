"""One run of a model over many images."""

import logging
import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from cascadekit.core.cascade import Cascade, check_top
from cascadekit.errors import ConfigError, PluginError
from cascadekit.formats.catalog import Format, output_format
from cascadekit.formats.records import Name, Record, Results, Run
from cascadekit.formats.writing import keys_for, write
from cascadekit.images import check_value_range
from cascadekit.parallel import WorkerLostError, check_jobs, map_images
from cascadekit.runs.inputs import Task, find_inputs
from cascadekit.runs.journal import Journal, stamp_of
from cascadekit.runs.output import JOURNAL, Output
from cascadekit.runs.provenance import describe_run
from cascadekit.runs.search import Search
from cascadekit.runs.worker import Worker

PathLike = str | os.PathLike[str]

# When a plugin fails on so many images in a row, the fault is not theirs.
MOST_PLUGIN_FAILURES = 20


@dataclass
class Report:
    """How a run went.

    Attributes:
        images: How many it covers.
        resumed: How many of those an earlier run had done.
        failures: A line for each image that could not be done. Such an image has no boxes in the output.
    """

    images: int
    resumed: int = 0
    failures: list[str] = field(default_factory=list)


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
    """Propose for image files, folders or one dataset, and write the results to `out` or to standard output.

    After an interruption or a failed image, the same call does only what is missing. The options are those of
    `cascadekit propose`, and `fork` is that of `map_images`. `model_name` is recorded with the results, and
    `protected` are further files that are never replaced.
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
    split: str | None = None,
    images: PathLike | None = None,
    exif: bool | None = None,
    value_range: tuple[float, float] | None = None,
    draw: PathLike | None = None,
    shard: tuple[int, int] = (1, 1),
    overwrite: bool = False,
    restart: bool = False,
    jobs: int = 1,
    fork: bool = False,
    model_name: str = "",
    protected: Sequence[Path] = (),
) -> Report:
    chosen = output_format(None if out is None else Path(out), format)
    check_jobs(jobs)
    check_value_range(value_range)
    _check_shard(shard, chosen)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    inputs = find_inputs(given, split, None if images is None else Path(images), exif)
    value_range = value_range and (float(value_range[0]), float(value_range[1]))
    worker = Worker(search, value_range, None if draw is None else Path(draw).absolute(), draw_top)
    job = _Job(
        worker, inputs.tasks[shard[0] - 1 :: shard[1]], describe_run(worker, model_name, inputs, shard), jobs, fork
    )
    keys_for(chosen, job.names, job.run)  # a clash is found before the work, not after it
    _refuse_drawing_over_inputs(worker, inputs.tasks)
    if out is None:
        return job.stream(chosen, exif)
    output = Output(Path(out).resolve(), chosen, exif, overwrite)
    output.refuse_inputs(chain(given, protected, inputs.label_files, (task.path for task in inputs.tasks)))
    with output.claimed():
        return job.save(output, restart)


class _Job:
    def __init__(self, worker: Worker, tasks: list[Task], run: Run, jobs: int, fork: bool) -> None:
        self.worker, self.tasks, self.run, self.jobs, self.fork = worker, tasks, run, jobs, fork
        self.names = [task.name for task in tasks]
        self.report = Report(len(tasks))

    def stream(self, format: Format, exif: bool | None) -> Report:
        """Write to standard output as results arrive, and nothing at all if every image fails."""
        with closing(self._computed(self.tasks)) as records:
            first = []
            for record in records:
                first.append(record)
                if record.entry.failure is None:
                    sys.stdout.flush()
                    write(Results(self.run, self.names, lambda: chain(first, records)), format, sys.stdout.buffer, exif)
                    break
        return self.report

    def save(self, output: Output, restart: bool) -> Report:
        """Bring the journal up to date, then write the output from it."""
        path = output.work / JOURNAL
        if restart:
            path.unlink(missing_ok=True)
        try:
            with path.open("a+b") as file:
                journal = Journal(file, self.run.settings)
                failed = self._fill(journal)
                if len(failed) < len(self.tasks) or self.run.shard[1] > 1:  # a merge needs every shard
                    output.publish(Results(self.run, self.names, lambda: self._stored(journal, failed)))
        except (KeyboardInterrupt, OSError, WorkerLostError) as error:
            error.add_note(f"what is done is kept in {output.work}: run the same command to go on")
            raise
        if not failed or (journal.is_empty and self.run.shard[1] == 1):
            path.unlink()
        return self.report

    def _fill(self, journal: Journal) -> dict[Name, Record]:
        # Stamps are taken before the reading, so that a file that changes meanwhile is done again next time.
        stamps = {task.name: stamp_of(task) for task in self.tasks}
        missing = [task for task in self.tasks if not journal.has(task, stamps[task.name]) or self._lacks_drawing(task)]
        self.report.resumed = len(self.tasks) - len(missing)
        if self.report.resumed:
            logging.getLogger("cascadekit").info(
                "Going on: %d of %d images are done.", self.report.resumed, len(stamps)
            )
        failed = {}
        with closing(self._computed(missing)) as records:
            for record in records:
                if record.entry.failure is None:
                    journal.add(record, stamps[record.entry.name])
                else:
                    failed[record.entry.name] = record
        return failed

    def _stored(self, journal: Journal, failed: dict[Name, Record]) -> Iterator[Record]:
        return (failed.get(name) or journal.record(name) for name in self.names)

    def _lacks_drawing(self, task: Task) -> bool:
        path = self.worker.drawing_path(task)
        return path is not None and not path.exists()

    def _computed(self, tasks: list[Task]) -> Generator[Record, None, None]:
        """The first image is done in this process, so that workers find the kernels compiled."""
        last_cause, repeats = "", 0
        with closing(map_images(self.worker, tasks[1:], self.jobs, "Proposing", fork=self.fork)) as others:
            for task, record in zip(tasks, chain(map(self.worker, tasks[:1]), others), strict=True):
                failure = record.entry.failure or ""
                cause = failure.removeprefix(f"{task.path}: ")
                last_cause, repeats = cause, repeats + 1 if cause and cause == last_cause else 1
                if repeats == MOST_PLUGIN_FAILURES:
                    raise PluginError(f"{repeats} images in a row failed alike: {cause}")
                if failure:
                    self.report.failures.append(failure)
                    record.entry.failure = failure.replace(task.path, task.name.file)  # outputs name no places
                yield record


def _check_shard(shard: tuple[int, int], format: Format) -> None:
    if not 1 <= shard[0] <= shard[1]:
        raise ConfigError(f"there is no shard {shard[0]}/{shard[1]}: they are counted from 1")
    if shard[1] > 1 and format.name != "native":
        raise ConfigError("a shard is written in the native format, as with --out part1.proposals; merge converts")


def _refuse_drawing_over_inputs(worker: Worker, tasks: list[Task]) -> None:
    existing = [path for path in map(worker.drawing_path, tasks) if path is not None and path.exists()]
    if existing and (both := {path.resolve() for path in existing} & {Path(task.path).resolve() for task in tasks}):
        raise ConfigError(f"drawing would replace the input {min(both)}")
