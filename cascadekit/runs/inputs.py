"""Turns the paths that a user names into a list of images and videos with ids."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cascadekit.datasets import is_dataset, read_dataset
from cascadekit.errors import ConfigError, InputError
from cascadekit.files import files_below, folder_and_name, printable
from cascadekit.formats.records import Name
from cascadekit.images.files import FORMAT_NAMES, UNSUPPORTED, images_among
from cascadekit.runs import video
from cascadekit.runs.tasks import Task

DRAWING = re.compile(r"\.boxes\.(jpg|mp4)$")
CROP = re.compile(r"\.crop(\d{3,})\.(jpg|png)$")


@dataclass(frozen=True)
class Inputs:
    """The files of a job in order, with those that they were listed from and what formats need to know."""

    given: Sequence[Path]
    tasks: list[Task]
    label_files: Sequence[Path] = ()
    layout: str | None = None
    category_id: int = 1

    @property
    def has_videos(self) -> bool:
        """Whether the number of images is known only after decoding."""
        return any(task.is_video for task in self.tasks)

    def frame(self, task: Task, number: int) -> Task:
        """Return a frame of one of the videos."""
        return task.at(number, len(self.tasks) == 1)


@dataclass(frozen=True)
class Listing:
    """Which files of a folder count.

    Attributes:
        videos: Whether videos count also beside images.
        outputs: Real paths of the folders that the run writes its copies of images to.
        crops: The real path of the folder that it writes crops to.
    """

    videos: bool = False
    outputs: Sequence[Path] = ()
    crops: Path | None = None

    def files(self, folder: Path) -> list[Path]:
        """Return the images and videos at any depth, sorted."""
        files, real = [path for path in files_below(folder) if not DRAWING.search(path.name)], folder.resolve()
        for output in self.outputs:
            if real in output.parents:
                files = [path for path in files if not path.is_relative_to(folder / output.relative_to(real))]
        if self.crops is not None and self.crops.is_relative_to(real):
            crops = folder / self.crops.relative_to(real)
            files = [path for path in files if not (CROP.search(path.name) and path.is_relative_to(crops))]
        (images, unsupported), videos = images_among(files), list(filter(_is_video, files))
        if not images and not videos:
            raise InputError(f"{folder} has no videos and no {FORMAT_NAMES} images, apart from any that a run drew")
        _warn_of(unsupported, UNSUPPORTED)
        if images and not self.videos:  # a phone's album has a short video beside each photograph
            _warn_of(videos, "videos left out because the folder has images too (name them, or pass --every)")
            return images
        return sorted(images + videos)


def find_inputs(
    paths: Sequence[Path], split: str | None, images: Path | None, exif: bool | None, listing: Listing
) -> Inputs:
    """List one dataset, or any image files, videos and folders."""
    if not paths:
        raise ConfigError("name at least one image, video, folder or dataset")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    datasets = [path for path in paths if split is not None or is_dataset(path)]
    if not datasets:
        loose = _loose_files(paths, listing)
        return Inputs(paths, [_task(printable(id), path, exif is not False, _is_video(path)) for id, path in loose])
    if len(paths) > 1:
        raise ConfigError(f"the dataset {datasets[0]} must be the only input, since its ids are its own")
    dataset = read_dataset(paths[0], split, images=images, exif=exif, needs_objects=False)
    tasks = [_task(example.id, example.path, example.exif) for example in dataset]
    return Inputs(paths, tasks, dataset.label_files, dataset.layout, min(dataset.categories, default=1))


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in video.SUFFIXES


def _warn_of(files: list[Path], fault: str) -> None:
    if files:
        logging.getLogger("cascadekit").warning("warning: %s: %d, such as %s", fault, len(files), files[0])


def _task(id: str | int, path: Path, exif: bool, is_video: bool = False) -> Task:
    return Task(Name(id, folder_and_name(path)), str(path.absolute()), exif, is_video)


def _loose_files(paths: Sequence[Path], listing: Listing) -> list[tuple[str, Path]]:
    """An id is the path below the given folder without its suffix, or a longer form where that would repeat."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in paths:
        is_folder = given.is_dir()
        for path in listing.files(given) if is_folder else [given]:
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
