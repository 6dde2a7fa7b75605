"""Finds a COCO dataset's label files, splits and images."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from cascadekit.datasets.coco.file import parse
from cascadekit.datasets.folders import (
    IMAGE_FOLDERS,
    Reader,
    files_in,
    folders_of,
    images_in,
    is_derived,
    spellings,
    start_of,
    subfolder,
    subfolders,
    tails,
)
from cascadekit.datasets.labelme import is_labelme
from cascadekit.datasets.labels import Entry
from cascadekit.datasets.reading import Reading
from cascadekit.datasets.splits import USUAL, kind_of
from cascadekit.errors import InputError

PEEK = 2**20
SAMPLED_IMAGES = 20
ROBOFLOW_FILE = "_annotations.coco.json"
OTHER_TASKS = ("captions", "person_keypoints", "stuff", "panoptic", "image_info")


class Coco(Reader):
    layout = "coco"

    def is_marked(self) -> bool:
        if self.root.is_file():
            return self.root.suffix.lower() == ".json" and not is_labelme(self.root)
        return bool(self._found)

    def splits(self) -> list[list[str]]:
        return [list(map(self._split_of, self._label_files))]

    def strays(self) -> list[Path]:
        images = [image for image in images_in(self.files) if not is_derived(image, self.root)]
        usual = {(name.lower(),) for name in (*IMAGE_FOLDERS, *map(self._split_of, self._found))}
        loose = [image for image in images if folders_of(image, self.root)[:1] not in usual]
        if not loose:
            return []
        listed = {path for file in self._label_files for path in self._paths(file, parse(file).names(file), None)}
        places = {path.parent for path in listed} - {self.root}
        return [image for image in loose if image not in listed and image.parent not in places]

    def read(self, reading: Reading, splits: Sequence[str] | None) -> list[Entry]:
        """Read the images in the files' order."""
        files = [file for file in self._label_files if splits is None or self._split_of(file) in splits]
        reading.label_files += files
        parts = {}
        for file in files:
            content = parse(file)
            parts[file] = content.entries(file, self._paths(file, content.names(file), reading.images), reading)
            self.categories |= content.class_names
        entries = [entry for part in parts.values() for entry in part]
        if 1 < len(files) == len(set(map(self._split_of, files))):
            entries = _joined({self._split_of(file): part for file, part in parts.items()}, reading)
        if splits is None:
            others = (file for file in self._found if file not in files and not file.name.startswith(OTHER_TASKS))
            reading.note("COCO files passed over for those named instances", *others)
            listed = {entry.image for entry in entries}
            unlisted = (path for path in images_in(self.files, reading) if path not in listed)
            fault = "images left out because no COCO file lists them"
            reading.note(fault, *(path for path in unlisted if not is_derived(path, self.root)))
        return entries

    @cached_property
    def _found(self) -> list[Path]:
        """The COCO files in a folder, in its `annotations`, or in a folder for each split."""
        if self.root.is_file():
            return [self.root]
        parts = subfolders(self.root)
        places = [self.root, *(parts if any(kind_of(part.name) in USUAL for part in parts) else ())]
        places += filter(None, [subfolder(folder, "annotations") for folder in places])
        found = {path for folder in places for path in files_in(folder, ".json")}
        found |= {folder / ROBOFLOW_FILE for folder in parts}
        return sorted(path for path in found if path.is_file() and _looks_like_coco(path))

    @cached_property
    def _label_files(self) -> list[Path]:
        return [path for path in self._found if path.name.startswith("instances")] or self._found

    def _split_of(self, file: Path) -> str:
        """Return val2017 for instances_val2017.json, val for val_labels.json, and valid for valid/labels.json."""
        folders = [] if file == self.root else file.parts[len(self.root.parts) : -1]
        words = [*reversed(re.split(r"[_. ]", file.stem)), *reversed(file.stem.split("-")), *folders]
        own = file.absolute().parent.name if file.name == ROBOFLOW_FILE else file.stem.rpartition("_")[2]
        own = next((name for name in folders if name.lower() != "annotations"), own)
        return next((word for word in words if kind_of(word) in USUAL), own)

    def _paths(self, file: Path, names: Sequence[str], folder: Path | None) -> list[Path]:
        folder = folder or _image_folder(file, self._split_of(file), names[:SAMPLED_IMAGES])
        paths = [_locate(folder, name) for name in names]
        seen: dict[Path, str] = {}
        for name, path in zip(names, paths, strict=True):
            if seen.setdefault(path, name) != name:
                raise InputError(f"{file} lists {seen[path]!r} and {name!r}, but only {path} is found: see --images")
        return paths


def _joined(splits: dict[str, list[Entry]], reading: Reading) -> list[Entry]:
    """Join splits that may share images, or each count their ids from 0. The split's name then leads the id."""
    entries: list[tuple[str, Entry]] = []
    for name, part in splits.items():
        seen = {entry.image for _, entry in entries}
        repeated = [entry.image for entry in part if entry.image in seen]
        if repeated and not all(kind_of(split) in USUAL for split in splits):
            raise InputError(
                f"{repeated[0]} is in several label files ({', '.join(splits)}): name one, or pass --split"
            )
        reading.note("images read once, though several splits list them", *repeated)
        entries += [(name, entry) for entry in part if entry.image not in seen]
    if len({str(entry.id) for _, entry in entries}) == len(entries):
        return [entry for _, entry in entries]
    return [replace(entry, id=f"{name}/{entry.id}") for name, entry in entries]


def _looks_like_coco(path: Path) -> bool:
    """Tell annotations from results and settings by the keys near the start, without parsing a large file."""
    if is_labelme(path):
        return False
    start = start_of(path, PEEK)
    return (b'"images"' in start and (b'"file_name"' in start or b'"coco_url"' in start)) or (
        b'"annotations"' in start and b'"image_id"' in start
    )


def _locate(folder: Path, name: str) -> Path:
    """Return the longest end of a name that exists in the folder."""
    found = (folder.joinpath(*tail) for spelling in spellings(name) for tail in tails(spelling))
    return next(filter(os.path.isfile, found), None) or folder.joinpath(*tails(name)[0])


def _image_folder(file: Path, split: str, names: Sequence[str]) -> Path:
    """Return the usual place that has most of these images."""
    bases = [file.parent]
    if file.absolute().parent.name.lower() == "annotations":
        bases.append(Path(os.path.normpath(file.parent / "..")))
    plain = [folder for base in bases for folder in (*filter(None, (subfolder(base, n) for n in IMAGE_FOLDERS)), base)]
    splits = (split, file.stem.partition("_")[2] or split)
    own = [folder / name for folder in plain for name in splits]
    own += [inner for folder in plain for inner in subfolders(folder) if kind_of(inner.name) == kind_of(split)]
    folders = [*own, *(folder / "images" for folder in own), *plain]
    existing = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
    return max(existing, key=lambda folder: sum(os.path.isfile(_locate(folder, name)) for name in names))  # noqa: PTH113
