"""What is done with each image."""

from dataclasses import dataclass
from pathlib import Path

from cascadekit.errors import InputError, PluginError
from cascadekit.files import atomic_path
from cascadekit.formats.records import Entry, Record
from cascadekit.images import read_image
from cascadekit.images.files import read_header
from cascadekit.runs.inputs import DRAWING_ENDING, Task
from cascadekit.runs.search import Search


@dataclass(frozen=True, eq=False)
class Worker:
    """Proposes for one image at a time. What is wrong with that image alone comes back in its record."""

    search: Search
    value_range: tuple[float, float] | None
    draw: Path | None
    draw_top: int | None

    def __call__(self, task: Task) -> Record:
        try:
            return self._propose(task)
        except MemoryError:
            return _failed(task, f"there is not enough memory for the image {task.path}")
        except PluginError as error:
            return _failed(task, f"{task.path}: {error}")

    def drawing_path(self, task: Task) -> Path | None:
        """Return where an image's picture goes. An id from a dataset cannot lead out of the folder."""
        if self.draw is None:
            return None
        relative = Path(f"{task.name.id}{DRAWING_ENDING}".replace("\0", "_"))
        return self.draw.joinpath(*("_" if part in ("..", relative.anchor) else part for part in relative.parts))

    def _propose(self, task: Task) -> Record:
        try:
            pixels = read_image(task.path, exif=task.exif, value_range=self.value_range)
            orientation = read_header(task.path).orientation
        except InputError as error:
            return _failed(task, str(error))
        proposals = self.search(pixels, task.name.id)
        if (path := self.drawing_path(task)) is not None:
            from cascadekit.drawing import draw_proposals

            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path, durable=False) as temporary:
                picture = draw_proposals(pixels, proposals, self.draw_top, confidences=self.search.top is None)
                picture.save(temporary, "JPEG", quality=90)
        return Record.of(Entry(task.name, orientation=orientation, exif=task.exif), proposals)


def _failed(task: Task, cause: str) -> Record:
    return Record(Entry(task.name, exif=task.exif, failure=" ".join(cause.splitlines())))
