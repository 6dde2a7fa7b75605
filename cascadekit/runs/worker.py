"""What is done with each image."""

from dataclasses import dataclass

from cascadekit.errors import InputError, PluginError
from cascadekit.formats.records import Entry, Record
from cascadekit.images import read_with_header
from cascadekit.runs.pictures import Pictures
from cascadekit.runs.search import Search
from cascadekit.runs.tasks import Task


@dataclass(frozen=True, eq=False)
class Worker:
    """Does one image at a time. What is wrong with that image alone comes back in its record."""

    search: Search
    value_range: tuple[float, float] | None
    pictures: Pictures

    def __call__(self, task: Task) -> Record:
        try:
            return self._done(task) if task.failure is None else _failed(task, task.failure)
        except MemoryError:
            return _failed(task, f"there is not enough memory for {task.label}")
        except PluginError as error:
            return _failed(task, f"{task.label}: {error}")

    def _done(self, task: Task) -> Record:
        pixels, entry = task.pixels, Entry(task.name, orientation=task.orientation, exif=task.exif)
        if pixels is None:
            try:
                pixels, header = read_with_header(task.path, exif=task.exif, value_range=self.value_range)
            except InputError as error:
                return _failed(task, str(error))
            entry.orientation = header.orientation
            entry.opencv = None if header.opencv_orientation == header.orientation else header.opencv_orientation
        found = self.search(pixels, task.name.id)
        self.pictures.save(task, pixels, found)
        return Record.of(entry, found)


def _failed(task: Task, cause: str) -> Record:
    return Record(Entry(task.name, exif=task.exif, failure=" ".join(cause.splitlines())))
