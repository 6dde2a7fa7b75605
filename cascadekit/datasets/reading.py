"""What the readers share: the options, the check of labels against images, and the notes on what was mended."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.example import CocoAnnotations, Example
from cascadekit.errors import InputError
from cascadekit.images.files import read_header

Box = tuple[float, float, float, float]

LARGEST_LABEL_FILE = 2**26
LARGEST_COORDINATE = 1e9
CASES_NAMED = 3
ROUNDING = 0.5  # pixels by which a box may leave the image without a note
SPLIT_SPELLINGS = {"val": ("val", "valid", "validation"), "valid": ("valid", "val", "validation")}


class Labelled(NamedTuple):
    """One object as its file states it, with a 0-based, half-open box."""

    box: Box
    label: str
    difficult: bool = False
    truncated: bool = False


@dataclass(frozen=True)
class Frame:
    """The pixels that an image's labels refer to. The size is 0×0 if neither image nor labels tell it."""

    size: tuple[int, int]
    exif: bool


@dataclass
class Reading:
    """One call of `read_dataset`, whose arguments are described there."""

    root: Path
    split: str | None
    images: Path | None
    origin: int
    keypoints: bool
    exif: bool | None
    needs_objects: bool
    label_files: list[Path] = field(default_factory=list)
    _cases: dict[str, list[str]] = field(default_factory=dict)

    def note(self, fault: str, case: object) -> None:
        """Record one case of a fault that does not stop the reading."""
        self._cases.setdefault(fault, []).append(str(case))

    def chosen_split(self, known: Iterable[str]) -> str:
        """Return the dataset's own spelling of the split that was asked for."""
        names, wanted = sorted(set(known)), self.split or ""
        for spelling in (wanted, *SPLIT_SPELLINGS.get(wanted, (wanted.lower(),))):
            for name in names:
                if spelling in (name, name.lower()):
                    return name
        raise InputError(f"the dataset {self.root} has no split {self.split!r}; known: {', '.join(names) or 'none'}")

    def frame(self, image: Path, labelled_size: tuple[float, float] = (0, 0)) -> Frame:
        """Compare an image with the size in its labels. The image is trusted."""
        width, height = (round(side) if 0 < side < LARGEST_COORDINATE else 0 for side in labelled_size)
        is_labelled, exif = bool(width and height), self.exif is not False
        try:
            header = read_header(image)
        except InputError as error:
            self.note("images that cannot be read, so their labelled size is unchecked", f"{image} ({error})")
            return Frame((width, height) if is_labelled else (0, 0), exif)
        if self.exif is None and header.orientation != 1:
            if header.size(True) != header.stored_size == (width, height):
                self.note("images labelled without their EXIF orientation, and so read without it", image)
                exif = False
            elif header.size(True) == header.stored_size or not is_labelled:
                self.note("images taken to be labelled with their EXIF orientation applied (see --exif)", image)
        size = header.size(exif)
        if is_labelled and size != (width, height):
            case = f"{image} (labelled {width}×{height}, is {size[0]}×{size[1]})"
            self.note("images whose labelled size is wrong; the image's size is used and boxes are not scaled", case)
        return Frame(size, exif)

    def example(
        self, id: str | int, image: Path, frame: Frame, objects: Sequence[Labelled], coco: CocoAnnotations | None = None
    ) -> Example:
        """Build an example from the objects that have an area inside the image."""
        limits = [side or math.inf for side in frame.size * 2]
        kept = []
        for labelled in objects:
            x1, y1, x2, y2 = box = [min(max(side, 0), limit) for side, limit in zip(labelled.box, limits, strict=True)]
            if x2 <= x1 or y2 <= y1:
                self.note("boxes dropped because they are empty or outside the image", image)
                continue
            if any(abs(new - old) > ROUNDING for new, old in zip(box, labelled.box, strict=True)):
                self.note("boxes clipped to the image", image)
            kept.append(labelled._replace(box=(x1, y1, x2, y2)))
        boxes, labels, difficult, truncated = zip(*kept, strict=True) if kept else ((), (), (), ())
        array = np.array(boxes, np.float32).reshape(-1, 4)
        return Example(id, image, frame.size, array, labels, difficult, truncated, frame.exif, coco)

    def dataset(self, layout: str, examples: Sequence[Example], categories: Mapping[int, str] | None = None) -> Dataset:
        """Finish the reading, and log its notes."""
        for id, count in Counter(str(example.id) for example in examples).items():
            if count > 1:
                paths = " and ".join([str(example.path) for example in examples if str(example.id) == id][:2])
                raise InputError(f"{paths} have the same id, {id!r}; if they are in different splits, choose one")
        notes = tuple(f"{fault}: {len(cases)}, in {listing(cases)}" for fault, cases in self._cases.items())
        for note in notes:
            logging.getLogger("cascadekit").warning("warning: %s", note)
        return Dataset(tuple(examples), layout, self.root, self.split, categories or {}, notes, tuple(self.label_files))


def listing(cases: Iterable[str]) -> str:
    """Name the first few cases."""
    distinct = list(dict.fromkeys(cases))
    return ", ".join(distinct[:CASES_NAMED]) + (", ..." if len(distinct) > CASES_NAMED else "")


def coordinate(text: str | float | None, where: str) -> float:
    """Parse a number that `where` names in an error."""
    try:
        value = math.nan if text is None else float(text)
    except (ValueError, OverflowError):
        value = math.nan
    if not abs(value) < LARGEST_COORDINATE:
        raise InputError(f"{where} is {'missing' if text is None else f'{text!r:.40}, not a usable number'}")
    return value


def bounds(points: Sequence[float]) -> Box:
    """Return the box around x, y, x, y, ... coordinates."""
    return min(points[0::2]), min(points[1::2]), max(points[0::2]), max(points[1::2])


def subfolder(folder: Path, *names: str) -> Path | None:
    """Return the first of the named subfolders that exists, in any letter case."""
    found = {path.name.lower(): path for path in subfolders(folder)}
    return next((found[name] for name in names if name in found), None)


def subfolders(folder: Path) -> list[Path]:
    """Return the folders directly inside one, without hidden ones."""
    return sorted(path for path in folder.glob("*/") if not path.name.startswith("."))


def id_below(path: Path, folder: Path) -> str:
    """Return a file's path below a folder, without its last suffix."""
    return "/".join((*path.parts[len(folder.parts) : -1], path.stem))
