"""What the readers share of finding their way in a folder."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import ClassVar
from urllib.parse import unquote

from cascadekit.datasets.labels import Entry
from cascadekit.datasets.reading import Reading
from cascadekit.files import files_below, open_regular
from cascadekit.images.files import UNSUPPORTED, images_among

DRAWING_ENDING, CROP = ".boxes.jpg", re.compile(r"\.crop\d+$")  # what --draw and --crops save
IMAGE_FOLDERS = ("jpegimages", "images", "pngimages", "data", "imgs", "img")


class Reader(ABC):
    """One kind of dataset, at a folder or a file."""

    layout: ClassVar[str]

    def __init__(self, root: Path) -> None:
        self.root = root
        self.categories: dict[int, str] = {}

    @abstractmethod
    def is_marked(self) -> bool:
        """Tell whether the layout's own folders or files are there."""

    def has_labels(self) -> bool:
        """Tell whether there are labels anywhere, as some tools save them among the images."""
        return False

    @abstractmethod
    def splits(self) -> Sequence[Sequence[str]]:
        """Return the names of the splits, in groups. A name in an earlier group outranks any in a later one."""

    def strays(self) -> list[Path]:
        """Return the images that suggest a plain folder, which only happens to hold some labels."""
        return []

    @abstractmethod
    def read(self, reading: Reading, splits: Sequence[str] | None) -> list[Entry]:
        """Return the labels of some splits, or of all."""

    @cached_property
    def files(self) -> list[Path]:
        """Every file of the dataset."""
        return files_below(self.root) if self.root.is_dir() else []


def images_in(files: Iterable[Path], reading: Reading | None = None) -> list[Path]:
    """Return the images among files, without cascadekit's drawings. Those of unsupported formats are noted."""
    images, unsupported = images_among(path for path in files if not path.name.endswith(DRAWING_ENDING))
    if reading is not None:
        reading.note(UNSUPPORTED, *unsupported)
    return images


def is_derived(path: Path, root: Path) -> bool:
    """Tell an image that was made from another: a crop, or a mask such as those in VOC's SegmentationClass."""
    words = ("segmentation", "mask", "annotation", "visualization", "panoptic")
    return bool(CROP.search(path.stem)) or any(word in name for name in folders_of(path, root) for word in words)


def folders_of(path: Path, root: Path) -> tuple[str, ...]:
    """Return the folders between a root and a file, in lower case."""
    return tuple(part.lower() for part in path.parts[len(root.parts) : -1])


def below(files: Iterable[Path], folder: Path) -> list[Path]:
    """Return the files that lie at any depth in a folder."""
    start = folder.parts
    return [path for path in files if path.parts[: len(start)] == start]


def id_below(path: Path, folder: Path) -> str:
    """Return a file's path below a folder, without its last suffix."""
    return "/".join((*path.parts[len(folder.parts) : -1], path.stem))


def subfolder(folder: Path, *names: str) -> Path | None:
    """Return the first of the named subfolders that exists, in any letter case."""
    found = {path.name.lower(): path for path in subfolders(folder)}
    return next((found[name] for name in names if name in found), None)


def subfolders(folder: Path) -> list[Path]:
    """Return the folders directly inside one, without hidden ones."""
    return sorted(path for path in folder.glob("*/") if not path.name.startswith("."))


def tails(name: str) -> list[tuple[str, ...]]:
    """Return the ends of a path in a label file, longest first. It may be of another machine, and none leads upwards.

    >>> tails("C:/photos/../a.jpg")
    [('photos', 'a.jpg'), ('a.jpg',)]
    """
    path = PureWindowsPath(name)
    parts = tuple(part for part in path.parts[bool(path.anchor) :] if part != "..")
    return [parts[start:] for start in range(len(parts))]


def spellings(name: str) -> list[str]:
    """Return how a file that labels name may be called: also in the other Unicode form, or without URL quoting."""
    forms = (unicodedata.normalize(form, text) for text in (name, unquote(name)) for form in ("NFC", "NFD"))
    return list(dict.fromkeys([name, *forms]))


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """Return the files directly inside a folder that have a suffix in any letter case, without hidden ones."""
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes and path.is_file())


def start_of(path: Path, length: int = 2**12) -> bytes:
    """Return a text file's first bytes, to tell its kind by. Without their zeros, they serve for UTF-16 too."""
    with open_regular(path) as file:
        return file.read(length).replace(b"\0", b"")


def unlabelled(images: Mapping[str, Path], entries: Sequence[Entry], reading: Reading, kind: str) -> list[Entry]:
    """Return entries for the images without a label file, or note them if labels are needed."""
    used = {entry.image for entry in entries}
    taken = {entry.id for entry in entries}
    rest = {id: path for id, path in images.items() if path not in used and id not in taken}
    if not reading.needs_objects:
        return [Entry(id, path) for id, path in rest.items()]
    reading.note(f"images left out because they have no {kind} file", *rest.values())
    return []
