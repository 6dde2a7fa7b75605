"""Puts a finished output in place: in one step, over an earlier one only on request, and never over an input."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cascadekit.errors import ConfigError
from cascadekit.formats.catalog import Format, OneFile
from cascadekit.formats.records import Results
from cascadekit.formats.writing import write

LOCK_WAIT = 5  # seconds; the workers of a killed run hold its lock until they notice
JOURNAL, LOCK, NEW, OLD, NEW_DESCRIPTION, PUBLISHED = "journal", "lock", "new", "old", "description", "published"


@dataclass(frozen=True)
class Output:
    """Where results go. Until they are complete, all that is written stays in the folder `work` beside it."""

    path: Path
    format: Format
    exif: bool | None
    overwrite: bool

    @property
    def work(self) -> Path:
        """The folder of the unfinished run."""
        return self.path.with_name(f"{self.path.name}.partial")

    @property
    def description(self) -> Path:
        """The file that records the run for a format that cannot."""
        return self.path.with_name(f"{self.path.name}.run")

    def refuse_inputs(self, inputs: Iterable[str | Path]) -> None:
        """Refuse to write over an input, by whatever name, or over a folder that has one."""
        targets = [path.stat() for path in (self.path, self.description) if path.exists()]
        for path in map(Path, inputs if targets else ()):
            with suppress(OSError):
                if any(os.path.samestat(path.stat(), target) for target in targets) or self.path in path.parents:
                    raise ConfigError(f"writing {self.path} would replace the input {path}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs away from this output. The work folder is removed afterwards unless it has a journal."""
        from filelock import FileLock, Timeout

        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._check_replaceable()
        self.work.mkdir(exist_ok=True)
        try:
            lock = FileLock(self.work / LOCK).acquire(LOCK_WAIT)
        except Timeout:
            raise ConfigError(f"another run is writing {self.path}") from None
        try:
            with lock:
                try:
                    yield
                finally:
                    self._remove(NEW, NEW_DESCRIPTION)
        finally:
            if not (self.work / JOURNAL).exists():
                with suppress(OSError):
                    self._remove(PUBLISHED, LOCK)
                    self.work.rmdir()

    def publish(self, results: Results) -> None:
        """Write the results and move them into place."""
        new = self.work / NEW
        self._remove(NEW, OLD)
        write(results, self.format, new, self.exif)
        self._check_replaceable()
        if (self.work / JOURNAL).exists():
            # The run may have to go on, for an image that failed. It then recognises this output as its own.
            with (self.work / PUBLISHED).open("a") as published:
                print(_digest(new), file=published)
        if self.format.name != "native":
            habit = self.format.exif if self.exif is None else self.exif
            described = {"format": self.format.name, "exif": habit, **msgspec.to_builtins(results.run)}
            (self.work / NEW_DESCRIPTION).write_bytes(msgspec.json.format(msgspec.json.encode(described)) + b"\n")
            (self.work / NEW_DESCRIPTION).replace(self.description)
        if self.path.is_dir():  # a folder that has files cannot be replaced in one step
            self.path.rename(self.work / OLD)
        new.replace(self.path)
        self._remove(OLD)

    def _check_replaceable(self) -> None:
        path, storage = self.path, self.format.storage
        if not path.exists():
            return
        if isinstance(storage, OneFile):
            if not path.is_file():
                raise ConfigError(f"{path} is not a file, but the format {self.format.name} writes one")
        elif not path.is_dir() or not all(p.is_file() and p.name.endswith(storage.ending) for p in path.iterdir()):
            raise ConfigError(f"{path} is not a folder of {storage.ending} files alone, so it is not replaced")
        elif not any(path.iterdir()):
            return
        published = self.work / PUBLISHED
        if not self.overwrite and not (published.exists() and _digest(path) in published.read_text()):
            raise ConfigError(f"{path} exists: pass --overwrite to replace it")

    def _remove(self, *names: str) -> None:
        for path in map(self.work.joinpath, names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for part in sorted(path.iterdir()) if path.is_dir() else [path]:
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
