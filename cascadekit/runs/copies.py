"""The images of a dataset that a run writes."""

import shutil
from collections.abc import Buffer, Generator
from pathlib import Path

from cascadekit.arrays import Pixels
from cascadekit.errors import InputError
from cascadekit.files import open_regular
from cascadekit.formats.records import Entry
from cascadekit.images import read_image
from cascadekit.images.files import read_header
from cascadekit.runs.inputs import Inputs
from cascadekit.runs.tasks import Task
from cascadekit.runs.video import Frame, frames_of

PHOTOGRAPHS = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".heic", ".heif", ".hif", ".avif")
QUALITY = 95


class Copier:
    """Copies an upright JPEG or 8-bit PNG file. Any other image is saved as the model saw it.

    Tools disagree on orientation, on the range of deep images and on newer formats, but on nothing in such a copy.
    """

    def __init__(self, inputs: Inputs, value_range: tuple[float, float] | None) -> None:
        self._inputs, self._value_range = inputs, value_range
        self._tasks = {str(task.name.id): task for task in inputs.tasks}
        self._video: tuple[Task, Generator[Frame]] | None = None

    def __call__(self, entry: Entry, folder: Path, stem: str) -> str:
        """Put an entry's image into a folder, and return the file's name. A video's frames come in order."""
        task, number = self._source(entry)
        source = Path(task.path)
        if number is None and (suffix := _plain_suffix(source)):
            header = read_header(source)
            if header.orientation == header.opencv_orientation == 1:
                _check_size(task, header.stored_size, entry)
                return Path(shutil.copyfile(source, folder / f"{stem}{suffix}")).name
        if number is None:
            pixels = read_image(source, exif=entry.exif, value_range=self._value_range)
        else:
            pixels = self._frame(task, number).pixels(entry.exif)
        _check_size(task, (pixels.shape[1], pixels.shape[0]), entry)
        is_lossy = number is not None or source.suffix.lower() in PHOTOGRAPHS
        (path := folder / f"{stem}{'.jpg' if is_lossy else '.png'}").write_bytes(_encoded(pixels, is_lossy))
        return path.name

    def close(self) -> None:
        """Close the video that is open."""
        if self._video is not None:
            self._video[1].close()

    def _source(self, entry: Entry) -> tuple[Task, int | None]:
        id, name = str(entry.name.id), Path(entry.name.file).name
        task = self._tasks.get(id)
        if task is not None and not task.is_video and Path(task.path).name == name:
            return task, None
        video, _, number = id.rpartition("/")
        task = self._tasks.get(video) if video else self._inputs.tasks[0]
        frame = self._inputs.frame(task, int(number)) if task and task.is_video and number.isdecimal() else None
        if task and frame and Path(frame.name.file).name == name:
            return task, frame.frame
        raise InputError(f"the image {entry.name.file}, with the id {id!r}, is not in {self._inputs.given[0]}")

    def _frame(self, task: Task, number: int) -> Frame:
        if self._video is None or self._video[0] is not task:
            self.close()
            self._video = task, frames_of(task.path)
        if (frame := next((one for one in self._video[1] if one.number == number), None)) is None:
            raise InputError(f"the video {task.path} has no frame {number}")
        return frame


def _plain_suffix(path: Path) -> str | None:
    """Go by the content, as a file's own suffix may be wrong or rare."""
    with open_regular(path) as file:
        start = file.read(25)
    if start.startswith(b"\xff\xd8\xff"):
        return ".jpg"
    return ".png" if start.startswith(b"\x89PNG") and start[-1] <= 8 else None  # the last is the bits of a sample


def _check_size(task: Task, size: tuple[int, int], entry: Entry) -> None:
    if size != entry.size:
        raise InputError(f"the boxes for {task.path} are of an image of size {entry.size}, not {size}")


def _encoded(pixels: Pixels, is_lossy: bool) -> Buffer:
    import imagecodecs

    return imagecodecs.jpeg8_encode(pixels, QUALITY) if is_lossy else imagecodecs.png_encode(pixels, 1)
