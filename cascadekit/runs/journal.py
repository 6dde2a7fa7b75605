"""The file to which a run adds each image as it is finished, and from which an interrupted run resumes."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from cascadekit.errors import InputError
from cascadekit.formats.frames import frame, read_entry, read_frame, record_at, record_frame
from cascadekit.formats.records import Entry, Name, Record, Settings


class Stamp(NamedTuple):
    """What shows whether a file has changed. `frames` is the length of a video that was decoded to its end."""

    path: str
    size: int
    modified: int
    exif: bool
    frames: int | None = None

    @classmethod
    def of(cls, path: str, exif: bool) -> Stamp:
        """Return the stamp of a file as it is now."""
        path = os.path.abspath(path)  # noqa: PTH100 (links are not to be resolved)
        try:
            status = Path(path).stat()
        except OSError:
            return cls(path, -1, -1, exif)
        return cls(path, status.st_size, status.st_mtime_ns, exif)

    def is_as(self, now: Stamp) -> bool:
        """Whether it is the same file, unchanged, though perhaps moved."""
        return self[1:4] == now[1:4] and (self.path == now.path or _is_gone_or_same(self.path, now.path))


class Header(msgspec.Struct):
    """What must be the same for a run to resume. `identity` stands for the model's code and libraries."""

    settings: Settings
    shard: tuple[int, int]
    identity: str

    def difference(self, other: Header) -> str | None:
        """Name what differs."""
        if difference := self.settings.difference(other.settings):
            return f"other settings ({difference})"
        if self.shard != other.shard:
            return "other images (shard {}/{})".format(*self.shard)
        return None if self.identity == other.identity else "other code, data files or libraries behind the model"


class _Place(NamedTuple):
    offset: int
    entry: Entry
    stamp: Stamp


class Journal:
    """A header's frame, then one for each image. The boxes stay on disk."""

    def __init__(self, file: BinaryIO) -> None:
        """Take over a file that is open for reading and appending."""
        self._file, self._places = file, dict[Name, _Place]()
        self.header: Header | None = None
        file.seek(0)
        end = 0
        with suppress(InputError):  # the end, or the frame that was being written when the run stopped
            self.header = read_frame(file, Header)[0]
            while True:
                end = file.tell()
                entry, stamp = read_entry(file)
                self._places[entry.name] = _Place(end, entry, Stamp(*stamp))
        file.truncate(end)

    def __len__(self) -> int:
        return len(self._places)

    def start(self, header: Header) -> None:
        """Forget all that it holds."""
        self._file.truncate(0)
        self._places, self.header = {}, header
        self._append(frame(header))

    def stranger(self, stamps: Collection[Stamp]) -> str | None:
        """Return a file that it has done and that is still as it was, but is none of these."""
        paths = {stamp.path for stamp in stamps}
        others = [own.stamp for own in self._places.values() if own.stamp.path not in paths]
        real = set(map(os.path.realpath, paths)) if others else paths
        lasting = (stamp.path for stamp in others if Stamp.of(stamp.path, stamp.exif)[:4] == stamp[:4])
        return next((path for path in lasting if os.path.realpath(path) not in real), None)

    def share_among(self, stamps: Collection[Stamp]) -> float:
        """Return the share of the files that it has done which are among these, unchanged."""
        done = {(Path(own.stamp.path).name, *own.stamp[1:3]) for own in self._places.values()}
        return len(done & {(Path(stamp.path).name, *stamp[1:3]) for stamp in stamps}) / len(done) if done else 1

    def stamp(self, name: Name, now: Stamp) -> Stamp | None:
        """Return an image's stamp, if it is done and has not changed since."""
        place = self._places.get(name)
        return place.stamp if place is not None and place.stamp.is_as(now) else None

    def add(self, record: Record, stamp: Stamp) -> None:
        """Keep an image's result."""
        self._places[record.entry.name] = _Place(self._append(record_frame(record, tuple(stamp))), record.entry, stamp)

    def entry(self, name: Name) -> Entry:
        """Return an image's entry."""
        return self._places[name].entry

    def record(self, name: Name) -> Record:
        """Return an image's result."""
        return record_at(self._file, self._places[name].offset)

    def _append(self, content: bytes) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(content)
        self._file.flush()
        return offset


def _is_gone_or_same(path: str, other: str) -> bool:
    try:
        return Path(path).samefile(other)
    except OSError:
        return True
