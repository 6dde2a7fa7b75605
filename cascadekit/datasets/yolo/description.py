"""Ultralytics' data.yaml, which names a dataset's classes and says where its splits are."""

import os
from pathlib import Path, PureWindowsPath

import msgspec

from cascadekit.datasets.folders import files_in, tails
from cascadekit.datasets.splits import USUAL, kind_of
from cascadekit.errors import InputError
from cascadekit.files import read_bytes

LARGEST_DESCRIPTION = 2**22
YAML = (".yaml", ".yml")
USUAL_NAMES = ("data", "dataset")
NULLS = ("", "~", "null", "None")


class Description(msgspec.Struct):
    """What is used of an Ultralytics data.yaml. Its `download` script is never run."""

    file: str
    splits: dict[str, list[str]]
    path: str = ""
    names: list[str] | dict[int, str] = []
    kpt_shape: list[int] = []

    def place(self, entry: str, may_leave: bool) -> Path | None:
        """Return the folder or list that an entry of a split names, looking outside the file's folder if it may.

        Entries are often of another machine, or of where the dataset was before. Their ends are then found here.
        """
        folder, stated = Path(self.file).parent, entry.replace("\\", "/")
        bases = (
            (folder, folder.parent, folder / "datasets", folder.parent / "datasets", Path.cwd()) if self.path else ()
        )
        declared = [Path(os.path.normpath(base / self.path / stated)) for base in bases or [folder] if may_leave]
        needed = {part for end in tails(stated)[:1] for part in end[-3:] if kind_of(part) in USUAL}
        here = [folder.joinpath(*end) for end in tails(str(PureWindowsPath(self.path, stated))) if needed.issubset(end)]
        here += [] if tails(stated) else [folder]
        return next(filter(os.path.exists, [*declared, *here]), None)


def description_at(root: Path) -> Description | None:
    """Return the description that a file is, or that a folder holds."""
    if root.is_file():
        if (found := _description(root.absolute())) is None or not found.splits:
            raise InputError(f"{root} is not a YOLO dataset's description: it has no train, val or test")
        return found
    files = files_in(root, *YAML)
    every = list(filter(None, map(_description, [file for file in files if file.stem in USUAL_NAMES][:1] or files)))
    if any(other.splits != every[0].splits for other in every):
        raise InputError(f"{root} has several descriptions; name one: {', '.join(other.file for other in every)}")
    return every[0] if every else None


def _description(file: Path) -> Description | None:
    import yaml

    try:
        # This loader leaves every value as text, so a class called "no" or "007" keeps its name.
        content = yaml.load(read_bytes(file, LARGEST_DESCRIPTION), yaml.BaseLoader)
        given = (
            {key: value for key, value in content.items() if value not in NULLS} if isinstance(content, dict) else {}
        )
        splits = {k: [v] if isinstance(v, str) else v for k, v in given.items() if kind_of(k) in USUAL}
        if not {"names", "nc"}.intersection(given) and not (file.stem in USUAL_NAMES and splits):
            return None
        return msgspec.convert(given | {"file": str(file), "splits": splits}, Description, strict=False)
    except RecursionError:
        raise InputError(f"{file} is not a usable dataset description: it is nested too deeply") from None
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{file} is not a usable dataset description: {' '.join(str(error).split())}") from error
