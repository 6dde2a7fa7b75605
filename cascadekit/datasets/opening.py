"""Chooses a dataset's reader and its split."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from cascadekit.datasets.coco.reader import Coco
from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.folders import Reader
from cascadekit.datasets.labelme import Labelme
from cascadekit.datasets.matching import examples_of
from cascadekit.datasets.reading import Reading, listing
from cascadekit.datasets.splits import ALL, HELD_OUT, USUAL, kind_of, matching
from cascadekit.datasets.voc.reader import Voc
from cascadekit.datasets.yolo.reader import Yolo
from cascadekit.errors import ConfigError, InputError
from cascadekit.images import check_value_range

READERS: tuple[Callable[[Path], Reader], ...] = (Voc, Labelme, Coco, Yolo)

logger = logging.getLogger("cascadekit")


def read_dataset(
    path: str | os.PathLike[str],
    split: str | None = None,
    *,
    difficult: bool = True,
    truncated: bool = True,
    classes: Collection[str] | None = None,
    images: str | os.PathLike[str] | None = None,
    origin: int | None = None,
    keypoints: bool = False,
    exif: bool | None = None,
    crowds: bool | None = None,
    scale: bool | None = None,
    skip_missing: bool = False,
    value_range: tuple[float, float] | None = None,
    training: bool = False,
    needs_objects: bool = True,
) -> Dataset:
    """Read a dataset. Whatever was left out or mended is logged as a warning and kept in its `notes`.

    Args:
        path: A VOC, COCO, YOLO or labelme folder, a COCO or labelme JSON file, or a YOLO data.yaml.
        split: The part to read, such as "val", or "all". None is all of it too, unless `training` is set.
        difficult: False leaves out objects that are marked difficult.
        truncated: False leaves out objects that are marked truncated.
        classes: Keeps the objects of these classes only.
        images: The folder of a COCO or labelme dataset's images, if it is not in a usual place.
        origin: The number of the first pixel in VOC files. None is 0 for CVAT's and Label Studio's, and else 1.
        keypoints: Long YOLO rows are a box and its keypoints, not a polygon.
        exif: Whether boxes were drawn with the EXIF orientation applied. None goes by what the labels show.
        crowds: Whether COCO's crowds are objects. None keeps only CVAT's masks, which it flags as crowds.
        scale: Whether boxes are scaled from the size that the labels state to the image's. None does so where the
            aspect ratios agree, and refuses the dataset where they do not.
        skip_missing: Leaves out labels whose image is missing or unreadable.
        value_range: The values that stand for black and for white in images that are not 8-bit.
        training: Without a `split`, reads the training split of a dataset that holds some images out.
        needs_objects: False is for listing images: it accepts a dataset without objects, and keeps unlabelled images.
    """
    root = Path(path)
    if origin not in (None, 0, 1):
        raise ConfigError(f"origin must be 0 or 1, not {origin!r}")
    check_value_range(value_range)
    if not root.exists():
        raise InputError(f"the dataset {root} does not exist")
    folder, ends = None if images is None else Path(images), value_range and (value_range[0], value_range[1])
    reading = Reading(folder, origin, keypoints, exif, crowds, scale, skip_missing, ends, needs_objects)
    readers = _readers(root)
    if split is None and training and (split := _training_split(readers, root)):
        logger.info("Training on the split %r of %s; --split all takes every image", split, root)
    reader, splits = _chosen(readers, split, root)
    for other in readers:
        if other is not reader and splits is None:
            reading.note(f"other kinds of label passed over for the {reader.layout} ones", f"{root} ({other.layout})")
    examples = tuple(examples_of(reader.read(reading, splits), reading))
    notes, part = reading.notes(), None if splits is None else split
    for note in notes:
        logger.warning("warning: %s", note)
    if not examples:
        raise InputError(f"the dataset {root} has no images" + (f" in the split {part!r}" if part else ""))
    dataset = Dataset(examples, reader.layout, root, part, reader.categories, notes, tuple(reading.label_files))
    dataset = dataset.filtered(difficult=difficult, truncated=truncated, classes=classes)
    if needs_objects and not any(len(example.boxes) for example in dataset):
        raise InputError(
            f"the dataset {root} has no usable objects: there are none, or they are empty, left out, or crowds "
            "(see --crowds)"
        )
    return dataset


def is_dataset(path: Path) -> bool:
    """Tell a dataset from an image or a folder of images, which may hold stray labels or a dataset among others."""
    marked = [reader for kind in READERS if (reader := kind(path)).is_marked()]
    if not marked:
        return False
    if strays := _chosen(marked, None, path)[0].strays():
        message = "warning: %s is taken for a plain folder, as its labels leave out %s; --split all reads the dataset"
        logger.warning(message, path, listing(strays))
    return not strays


def _readers(root: Path) -> list[Reader]:
    readers = [kind(root) for kind in READERS]
    if found := [reader for reader in readers if reader.is_marked()]:
        return found
    if found := [reader for reader in readers if reader.has_labels()]:
        return found
    raise InputError(f"{root} is not a dataset: it has no VOC XML, COCO or labelme JSON, or YOLO labels")


def _chosen(readers: Sequence[Reader], split: str | None, root: Path) -> tuple[Reader, list[str] | None]:
    """Return the first reader that has the split, with its names for it, or else the one that has the most splits."""
    for reader in readers if split is not None else ():
        for names in reader.splits():
            if found := matching(str(split), names):
                return reader, found
    if split not in (None, ALL):
        known = sorted(_names(readers), key=lambda name: (kind_of(name) not in USUAL, name))
        raise InputError(f"the dataset {root} has no split {split!r}; known: {', '.join([*known, ALL])}")
    if len(readers) == 1:
        return readers[0], None
    return max(readers, key=lambda reader: len(set(map(kind_of, _names([reader]))).intersection(USUAL))), None


def _training_split(readers: Sequence[Reader], root: Path) -> str | None:
    names = _names(readers)
    kinds = set(map(kind_of, names))
    if chosen := next((kind for kind in ("train", "trainval") if kind in kinds), None):
        return chosen
    if len(kinds) > 1 and kinds.intersection(HELD_OUT):
        raise InputError(
            f"the dataset {root} has no training split: pass --split with {', '.join(sorted(names))} or all"
        )
    return None


def _names(readers: Sequence[Reader]) -> set[str]:
    return {name for reader in readers for names in reader.splits() for name in names}
