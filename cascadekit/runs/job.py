"""One run of a model over many images: which of them are left to do, and their results."""

import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import msgspec
import numpy as np

from cascadekit.core.proposals import Proposals
from cascadekit.errors import PluginError
from cascadekit.files import folder_and_name
from cascadekit.formats.records import Entry, Name, Record, Results, Run
from cascadekit.parallel import map_images
from cascadekit.runs.inputs import Inputs
from cascadekit.runs.journal import Journal, Stamp
from cascadekit.runs.pictures import Earlier
from cascadekit.runs.tasks import Task
from cascadekit.runs.video import Frame, VideoEndError, frames_of
from cascadekit.runs.worker import Worker

# When a plugin fails on so many images in a row, the fault is not theirs.
MOST_PLUGIN_FAILURES = 20


@dataclass
class Report:
    """How a run went.

    Attributes:
        images: How many images and frames it covers.
        resumed: How many of those an earlier run had done.
        failures: A line for each image that could not be done. Such an image has no boxes in the output.
    """

    images: int
    resumed: int = 0
    failures: list[str] = field(default_factory=list)


class Job:
    """Takes the inputs through the workers, once."""

    def __init__(self, worker: Worker, inputs: Inputs, run: Run, jobs: int, fork: bool, overwrite: bool) -> None:
        self.worker, self.pictures, self.inputs, self.run = worker, worker.pictures, inputs, run
        self.report = Report(0)
        # Stamps are taken before the reading, so that a file that changes meanwhile is done again next time.
        self.stamps = {task.path: Stamp.of(task.path, task.exif) for task in inputs.tasks}
        self._jobs, self._fork, self._every = jobs, fork, run.settings.every or 1
        self._earlier = Earlier(worker.pictures, overwrite, inputs.tasks)
        self._count, self._names, self._failed = 0, list[Name](), dict[Name, Record]()
        self._issued, self._has_warned = dict[Name, Task](), False

    def streamed(self) -> tuple[list[Entry], Generator[Record]]:
        """Return the entries of a job without videos, as far as they are known, and its records as they arrive."""
        tasks = list(self._left(None))
        return [Entry(name) for name in self._names], self._computed(tasks)

    def fill(self, journal: Journal) -> Results:
        """Do what the journal lacks, and return all the results."""
        videos = [task for task in self.inputs.tasks if task.is_video]
        for video in videos:
            self._earlier.has_drawing(video)  # refuses another job's now, and not after the work
        with closing(self._left(journal)) as left:
            tasks = left if self.inputs.has_videos else list(left)
            if len(journal):
                done = len(journal) if self.inputs.has_videos else self.report.resumed
                logging.getLogger("cascadekit").info("Resuming: %d images are done.", done)
            for _ in self._computed(tasks, journal):
                pass
        for video in videos if self.pictures.draw is not None else ():
            self.pictures.save_video(video, self._frames_done(video, journal))
        failed = self._failed
        return Results(
            msgspec.structs.replace(self.run, image_count=self._count),
            [failed[name].entry if name in failed else journal.entry(name) for name in self._names],
            lambda: (failed.get(name) or journal.record(name) for name in self._names),
        )

    def repeats_itself(self, journal: Journal) -> bool:
        """Do one image of the journal again, and tell whether that gives the same result."""
        for task in self.inputs.tasks:
            for sample in self._first_frames(task) if task.is_video else [task]:
                if journal.stamp(sample.name, self.stamps[task.path]):
                    quiet = replace(self.worker, pictures=replace(self.pictures, draw=None, crops=None))
                    then, now = journal.record(sample.name), quiet(sample)
                    pairs = ((then.boxes, now.boxes), (then.scores, now.scores))
                    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-5) for a, b in pairs)
        return True

    def _left(self, journal: Journal | None) -> Generator[Task]:
        """Yield this shard's images that are not done yet."""
        for task in self.inputs.tasks:
            if task.is_video:
                assert journal is not None
                yield from self._frames_left(task, journal)
            elif self._is_left(task, journal):
                yield task

    def _frames_left(self, video: Task, journal: Journal) -> Iterator[Task]:
        stamp = self.stamps[video.path]
        if (whole := journal.stamp(video.name, stamp)) is not None and whole.frames is not None:
            tasks = [self.inputs.frame(video, number) for number in range(0, whole.frames, self._every)]
            if all(self._is_done(task, journal) for at, task in enumerate(tasks, self._count) if self._is_own(at)):
                yield from (task for task in tasks if self._is_left(task, journal))  # none, but they are counted
                return
        length = 0
        try:
            with closing(frames_of(video.path)) as frames:
                for length, frame in enumerate(frames, 1):  # noqa: B007
                    if frame.number % self._every == 0:
                        task = self.inputs.frame(video, frame.number)
                        if self._is_left(task, journal):
                            yield _with_pixels(task, frame)
        except VideoEndError as error:
            if self._is_left(task := self.inputs.frame(video, error.number), None):
                yield replace(task, failure=str(error))
        else:
            journal.add(Record(Entry(video.name)), stamp._replace(frames=length))

    def _is_left(self, task: Task, journal: Journal | None) -> bool:
        """Count an image in, and tell whether this run has to do it."""
        self._count += 1
        if not self._is_own(self._count - 1):
            return False
        self._names.append(task.name)
        self.report.images += 1
        if self._is_done(task, journal):
            self.report.resumed += 1
            return False
        return True

    def _is_own(self, place: int) -> bool:
        return place % self.run.shard[1] == self.run.shard[0] - 1

    def _is_done(self, task: Task, journal: Journal | None) -> bool:
        is_kept = journal is not None and journal.stamp(task.name, self.stamps[task.path]) is not None
        has_crops = self._earlier.has_crops(
            task, lambda: len(journal.record(task.name).boxes) if journal and is_kept else None
        )
        return self._earlier.has_drawing(task) and has_crops and is_kept

    def _computed(self, tasks: Iterable[Task], journal: Journal | None = None) -> Generator[Record]:
        """The first image is done in this process, so that workers find the kernels compiled."""
        last_cause, repeats = "", 0
        issued: Iterable[Task] = list(map(self._issue, tasks)) if isinstance(tasks, list) else map(self._issue, tasks)
        first, rest = islice(issued, 1), issued[1:] if isinstance(issued, list) else issued
        title = "Finding" if self.run.settings.top is None else "Proposing"
        with closing(map_images(self.worker, rest, self._jobs, title, fork=self._fork)) as others:
            for record in chain(map(self.worker, first), others):
                entry = record.entry
                task, failure = self._issued.pop(entry.name), entry.failure or ""
                cause = failure.removeprefix(f"{task.label}: ")
                last_cause, repeats = cause, repeats + 1 if cause and cause == last_cause else 1
                if repeats == MOST_PLUGIN_FAILURES:
                    raise PluginError(f"{repeats} images in a row failed alike: {cause}")
                if failure:
                    self.report.failures.append(failure)
                    entry.failure = failure.replace(task.path, folder_and_name(task.path))  # outputs name no places
                    self._failed[entry.name] = record
                else:
                    self._earlier.remove_stale_crops(task, record)
                    self._has_warned = self._has_warned or self.worker.search.warn_if_shrunk(entry.size)
                    if journal is not None:
                        journal.add(record, self.stamps[task.path])
                yield record

    def _issue(self, task: Task) -> Task:
        self._issued[task.name] = task
        return task

    def _first_frames(self, video: Task) -> Iterator[Task]:
        with suppress(VideoEndError), closing(frames_of(video.path)) as frames:
            for frame in islice(frames, 0, self.run.shard[1] * self._every, self._every):
                yield _with_pixels(self.inputs.frame(video, frame.number), frame)

    def _frames_done(self, video: Task, journal: Journal) -> Iterator[tuple[Frame, Proposals]]:
        """A second pass costs little beside encoding, and lets an interrupted run end with one whole video."""
        with suppress(VideoEndError), closing(frames_of(video.path)) as frames:
            for frame in islice(frames, 0, None, self._every):
                name = self.inputs.frame(video, frame.number).name
                if name not in self._failed and journal.stamp(name, self.stamps[video.path]):
                    yield frame, journal.record(name).proposals


def _with_pixels(task: Task, frame: Frame) -> Task:
    if frame.is_damaged:
        return replace(task, failure=f"{task.label} is truncated or damaged")
    return replace(task, pixels=frame.pixels(task.exif), orientation=frame.orientation)
