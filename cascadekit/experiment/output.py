"""The folder of results. New ones are made in a subfolder, and replace only what an earlier experiment wrote."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cascadekit.errors import InputError
from cascadekit.experiment import records
from cascadekit.files import atomic_path

INDEX = "experiment.json"


class _Index(msgspec.Struct):
    files: dict[str, str]  # the hash of each, by its path below the folder


@dataclass(frozen=True)
class Output:
    """Where a command's results go.

    Attributes:
        folder: The folder that the user named.
        overwrite: Whether earlier results may be replaced.
        inputs: Files that never are.
    """

    folder: Path
    overwrite: bool
    inputs: Collection[Path] = ()

    def earlier(self) -> list[Path]:
        """Return the files that earlier results have in the folder, or that are in the way of new ones."""
        names = (*records.FILES, INDEX)
        runs = [path for path in sorted(self.folder.glob("*")) if path.name.isdecimal()]
        return [place / name for place in (self.folder, *runs) for name in names if (place / name).exists()]

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Give a new subfolder to work in. It stays if it holds anything that was not published."""
        self._check(self.earlier())
        stage = self.folder / f"unfinished-{uuid.uuid4().hex[:8]}"
        stage.mkdir(parents=True)
        try:
            yield stage
        except BaseException as error:
            if any(path.name != "multirun.yaml" for path in _files(stage)):
                error.add_note(f"what was finished is in {stage}")
            else:
                shutil.rmtree(stage)
            raise

    def publish(self, stage: Path, runs: Sequence[Mapping[str, Any]]) -> None:
        """Move the new results into place with an index, and delete the rest of those that the old index lists."""
        hashes = {path.relative_to(stage).as_posix(): _hash(path) for path in _files(stage)}
        self._check([self.folder / name for name in (*hashes, INDEX) if (self.folder / name).exists()])
        old = [path for path in self._listed() if not self._is_input(path)]
        for path in old:
            path.unlink()
        with atomic_path(self.folder / INDEX) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode({"runs": runs, "files": hashes}), indent=1))
        for name in hashes:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(self.folder / name)
        shutil.rmtree(stage)
        for folder in sorted({parent for path in old for parent in path.parents}, reverse=True):
            if self.folder in folder.parents:
                with suppress(OSError):  # it holds something else
                    folder.rmdir()

    def _check(self, taken: Sequence[Path]) -> None:
        if inputs := [path for path in taken if self._is_input(path)]:
            raise InputError(f"{inputs[0]} is an input of this experiment: choose another --out")
        if taken and not self.overwrite:
            raise InputError(f"{taken[0]} exists: choose another --out, or pass --overwrite")

    def _is_input(self, path: Path) -> bool:
        return any(os.path.exists(own) and path.samefile(own) for own in self.inputs)  # noqa: PTH110 (never raises)

    def _listed(self) -> list[Path]:
        """Return the files that an experiment wrote here, and that nobody has changed since."""
        try:
            hashes = msgspec.json.decode((self.folder / INDEX).read_bytes(), type=_Index).files
        except OSError, msgspec.MsgspecError:
            return []
        root, paths = self.folder.resolve(), {self.folder / name: then for name, then in hashes.items()}
        inside = [path for path in paths if path.is_file() and root in path.resolve().parents]
        return [path for path in inside if _hash(path) == paths[path]]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
