"""The file to which a run adds each image as it is finished, and from which an interrupted run goes on."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from cascadekit.errors import ConfigError, InputError
from cascadekit.formats.frames import frame, read_entry, read_frame, record_at, record_frame
from cascadekit.formats.records import Name, Record, Settings
from cascadekit.runs.inputs import Task

Stamp = tuple[int, int, bool]  # a file's length and time of change, and whether its orientation was applied


class Journal:
    """A frame with the settings, then one for each image. Only where each image is in the file stays in memory."""

    def __init__(self, file: BinaryIO, settings: Settings) -> None:
        """Take over a file that is open for reading and appending."""
        self._file = file
        self._places: dict[Name, tuple[int, Stamp | None]] = {}
        earlier, end = None, 0
        file.seek(0)
        with suppress(InputError):  # the end, or the frame that was being written when the run stopped
            earlier = read_frame(file, Settings)[0]
            while True:
                end = file.tell()
                entry, stamp = read_entry(file)
                self._places[entry.name] = end, stamp and tuple(stamp)
        if self._places and earlier is not None and (difference := earlier.difference(settings)):
            raise ConfigError(
                f"{Path(file.name).parent} holds an unfinished run with other settings ({difference}):"
                " use the same settings, or discard it with --restart"
            )
        file.truncate(end if self._places else 0)
        if not self._places:
            self._append(frame(settings))

    @property
    def is_empty(self) -> bool:
        """Whether no image is in it."""
        return not self._places

    def has(self, task: Task, stamp: Stamp | None) -> bool:
        """Tell whether an image is done, and has not changed since."""
        return stamp is not None and task.name in self._places and self._places[task.name][1] == stamp

    def add(self, record: Record, stamp: Stamp | None) -> None:
        """Keep an image's result."""
        self._places[record.entry.name] = self._append(record_frame(record, stamp)), stamp

    def record(self, name: Name) -> Record:
        """Return an image's result."""
        return record_at(Path(self._file.name), self._places[name][0])

    def _append(self, content: bytes) -> int:
        offset = self._file.seek(0, 2)
        self._file.write(content)
        self._file.flush()
        return offset


def stamp_of(task: Task) -> Stamp | None:
    """Return what shows whether an image has changed, or None if its file is not there."""
    try:
        status = Path(task.path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, task.exif
