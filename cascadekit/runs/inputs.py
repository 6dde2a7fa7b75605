"""Turns the paths that a user names into a list of images with ids."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cascadekit.datasets import is_dataset, read_dataset
from cascadekit.errors import ConfigError, InputError
from cascadekit.files import folder_and_name
from cascadekit.formats.records import Name
from cascadekit.images.files import images_below

DRAWING_ENDING = ".boxes.jpg"


class Task(NamedTuple):
    """An image to do, and whether its EXIF orientation is to be applied."""

    name: Name
    path: str
    exif: bool


@dataclass(frozen=True)
class Inputs:
    """The images of a job in order, with the files that they were listed from and what formats need to know."""

    tasks: list[Task]
    label_files: Sequence[Path] = ()
    layout: str | None = None
    category_id: int = 1


def find_inputs(paths: Sequence[Path], split: str | None, images: Path | None, exif: bool | None) -> Inputs:
    """List one dataset, or any image files and folders."""
    if not paths:
        raise ConfigError("name at least one image, folder or dataset")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    datasets = [path for path in paths if split is not None or is_dataset(path)]
    if not datasets:
        return Inputs([_task(id, path, exif is not False) for id, path in _loose_images(paths)])
    if len(paths) > 1:
        raise ConfigError(f"the dataset {datasets[0]} must be the only input, since its ids are its own")
    dataset = read_dataset(paths[0], split, images=images, exif=exif, needs_objects=False)
    tasks = [_task(example.id, example.path, example.exif) for example in dataset]
    return Inputs(tasks, dataset.label_files, dataset.layout, min(dataset.categories, default=1))


def _task(id: str | int, path: Path, exif: bool) -> Task:
    return Task(Name(id, folder_and_name(path)), str(path.absolute()), exif)  # a cluster's workers start elsewhere


def _loose_images(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """An id is the path below the given folder without its suffix, or a longer form where that would repeat."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in paths:
        is_folder = given.is_dir()
        files = [p for p in images_below(given) if not p.name.endswith(DRAWING_ENDING)] if is_folder else [given]
        if not files:
            raise InputError(f"{given} has no JPEG, PNG, TIFF, WebP or BMP images, apart from any *{DRAWING_ENDING}")
        for path in files:
            found.setdefault(os.path.abspath(path), (path, given if is_folder else given.parent))  # noqa: PTH100
    below = [path.relative_to(folder) for path, folder in found.values()]
    ids = [path.with_suffix("").as_posix() for path in below]
    if len(set(ids)) < len(ids):
        common = os.path.commonpath(list(found))
        whole = [Path(path).relative_to(common) for path in found]
        ids = _distinct(ids, [path.with_suffix("").as_posix() for path in whole], [path.as_posix() for path in whole])
    return [(id, path) for id, (path, _) in zip(ids, found.values(), strict=True)]


def _distinct(short: list[str], longer: list[str], longest: list[str]) -> list[str]:
    ids = _where_repeated(short, longer)
    while len(set(ids)) < len(ids):
        ids = _where_repeated(ids, longest)
    changed = [new for new, old in zip(ids, short, strict=True) if new != old]
    message = "warning: %d images would share an id, so theirs keep a folder or the suffix, such as %r"
    logging.getLogger("cascadekit").warning(message, len(changed), changed[0])
    return ids


def _where_repeated(ids: list[str], others: list[str]) -> list[str]:
    counts = Counter(ids)
    return [other if counts[id] > 1 else id for id, other in zip(ids, others, strict=True)]
