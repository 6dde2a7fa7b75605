"""Puts a finished output in place: in one step, and never at the cost of what is not this job's to replace."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cascadekit.errors import ConfigError, InputError
from cascadekit.files import fitted
from cascadekit.formats.catalog import DATASETS, Format, OneFile
from cascadekit.formats.description import checksums, description_beside, description_of, description_path
from cascadekit.formats.native import NativeFile
from cascadekit.formats.records import Results
from cascadekit.formats.writing import describe, write

LOCK_WAIT = 5  # seconds; the workers of a killed run hold its lock until they notice
# What the work folder holds. The first shows that it is ours.
SIGN, LOCK, JOURNAL, PUBLISHED = "unfinished cascadekit run", "lock", "journal", "published"
NEW, OLD, NEW_DESCRIPTION = "new", "old", "description"


@dataclass(frozen=True)
class Output:
    """Where results go. Until they are complete, all that is written stays in the folder `work` beside it."""

    path: Path
    format: Format
    exif: bool | None
    overwrite: bool
    shard: tuple[int, int] = (1, 1)

    @property
    def work(self) -> Path:
        """The folder of the unfinished run."""
        return self.path.with_name(f"{fitted(self.path.name)}.partial")

    @property
    def folders(self) -> list[Path]:
        """The folders of earlier runs for this output, whose copies of images are no inputs."""
        is_written = self.format.is_dataset and description_beside(self.path) is not None
        return [self.path] * is_written + [self.work] * (self.work / SIGN).exists()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs away from this output. The work folder is removed afterwards unless it has a journal."""
        from filelock import FileLock, Timeout

        work = self.work
        if work.exists() and not (work / SIGN).exists() and (not work.is_dir() or any(work.iterdir())):
            raise ConfigError(f"a run keeps its work in {work}, but something else is there: move it")
        work.mkdir(parents=True, exist_ok=True)
        (work / SIGN).touch()
        try:
            lock = FileLock(work / LOCK).acquire(LOCK_WAIT)
        except Timeout:
            raise ConfigError(f"another run is writing {self.path}") from None
        try:
            with lock:
                self._tidy()
                try:
                    yield
                finally:
                    self._tidy()
        finally:
            if not (work / JOURNAL).exists():
                with suppress(OSError):
                    self._remove(PUBLISHED, LOCK, SIGN)
                    work.rmdir()

    def check(self, may_be_own: bool) -> None:
        """Refuse to replace what is there, unless that is allowed.

        `may_be_own` says that the journal is this job's, and so is an output that was published from it.
        """
        path, described = self.path, description_path(self.path)
        if self.format.name != "native" and described.exists() and description_beside(path) is None:
            raise ConfigError(f"a run is described in {described}, but cascadekit did not write that: move it")
        if not path.exists():
            return
        if isinstance(self.format.storage, OneFile) and not path.is_file():
            raise ConfigError(f"{path} is not a file, but the format {self.format.name} writes one")
        if not isinstance(self.format.storage, OneFile) and not path.is_dir():
            raise ConfigError(f"{path} is not a folder, but the format {self.format.name} writes one")
        if path.is_file() and self.overwrite:
            return
        found, published = checksums(path), self.work / PUBLISHED
        is_published = published.exists() and self._mark(found) in published.read_text()
        if not found or (may_be_own and is_published):
            return
        if path.is_dir() and not is_published:
            self._refuse_others_files(found)
        if not self.overwrite:
            raise ConfigError(f"{path} exists: pass --overwrite to replace it")

    def publish(self, results: Results, may_be_own: bool) -> None:
        """Write the results and move them into place, unless what is there is more complete."""
        failed = sum(entry.failure is not None for entry in results.entries)
        if failed and self._is_better_than(failed):
            message = "%s is left as it was, as more images failed in this run: mend or remove them, or remove it."
            logging.getLogger("cascadekit").warning(message, self.path)
            return
        new = self.work / NEW
        write(results, self.format, new, self.exif)
        description = None if self.format.name == "native" else describe(results, self.format, new, self.exif)
        if description is not None:
            (self.work / NEW_DESCRIPTION).write_bytes(description.encoded(results.run))
        self.check(may_be_own)
        if (self.work / JOURNAL).exists():
            # The run may have to resume, for an image that failed. It then recognises this output as its own.
            with (self.work / PUBLISHED).open("a") as published:
                print(self._mark(checksums(new) if description is None else description.checksums), file=published)
        if self.path.is_dir():  # a folder that has files cannot be replaced in one step
            self.path.rename(self.work / OLD)
        new.replace(self.path)
        if description is not None:
            (self.work / NEW_DESCRIPTION).replace(description_path(self.path))
        elif description_beside(self.path) is not None:
            description_path(self.path).unlink()

    def _refuse_others_files(self, found: Mapping[str, str]) -> None:
        description = description_beside(self.path)
        written = {} if description is None else description.checksums
        changes = [f"{name}, which no run is known to have written" for name in found if name not in written]
        changes += [f"{name}, which was changed" for name in found if written.get(name, found[name]) != found[name]]
        if description is not None and description.format in DATASETS:  # removing a label corrects it too
            changes += [f"no {name} any more" for name in written if name not in found]
        if changes:
            raise ConfigError(f"{self.path} has {changes[0]}, so it is never replaced: choose another --out")

    def _is_better_than(self, failed: int) -> bool:
        """Whether fewer images are known to have failed in what is there."""
        if not self.path.exists() or not (any(self.path.iterdir()) if self.path.is_dir() else self.path.stat().st_size):
            return False
        if (description := description_of(self.path)) is not None:
            return len(description.failures) < failed
        with suppress(InputError):
            return sum(entry.failure is not None for entry in NativeFile.scan(self.path).entries) < failed
        return True

    def _mark(self, found: Mapping[str, str]) -> str:
        return hashlib.sha256(ascii((self.format.name, self.exif, self.shard, found)).encode()).hexdigest()

    def _tidy(self) -> None:
        if (self.work / OLD).exists() and not self.path.exists():  # stopped between the two renames
            (self.work / OLD).rename(self.path)
        self._remove(NEW, OLD, NEW_DESCRIPTION)

    def _remove(self, *names: str) -> None:
        for path in map(self.work.joinpath, names):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
