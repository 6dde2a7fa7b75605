"""Reads VOC, COCO and YOLO datasets, which are recognised by their layout."""

import os
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

from cascadekit.datasets import coco, voc, yolo
from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.reading import Reading
from cascadekit.errors import ConfigError, InputError

__all__ = ["Dataset", "is_dataset", "read_dataset"]


def read_dataset(
    path: str | os.PathLike[str],
    split: str | None = None,
    *,
    difficult: bool = True,
    truncated: bool = True,
    classes: Collection[str] | None = None,
    images: str | os.PathLike[str] | None = None,
    origin: int = 1,
    keypoints: bool = False,
    exif: bool | None = None,
    needs_objects: bool = True,
) -> Dataset:
    """Read a dataset. Whatever had to be mended is logged as a warning and kept in its `notes`.

    Args:
        path: A VOC, COCO or YOLO folder, or a COCO JSON file.
        split: The part to read, such as "val". None reads all of it.
        difficult: False leaves out objects that are marked difficult.
        truncated: False leaves out objects that are marked truncated.
        classes: Keeps the objects of these classes only.
        images: The folder of a COCO file's images, if it is not in a usual place.
        origin: The number of the first pixel in VOC files: 1 as in the official ones, or 0.
        keypoints: Long YOLO rows are a box and its keypoints, not a polygon.
        exif: Whether boxes were drawn with the EXIF orientation applied. None goes by the labelled size, else True.
        needs_objects: False accepts a dataset without objects, and keeps VOC images that have no XML file.
    """
    root = Path(path)
    if origin not in (0, 1):
        raise ConfigError(f"origin must be 0 or 1, not {origin!r}")
    if not root.exists():
        raise InputError(f"the dataset {root} does not exist")
    reader = _marked_reader(root) or next((module for module in (voc, yolo) if module.has_labels_beside(root)), None)
    if reader is None:
        raise InputError(f"{root} is not a dataset: it has no VOC XML files, COCO JSON file or YOLO labels")
    reading = Reading(root, split, None if images is None else Path(images), origin, keypoints, exif, needs_objects)
    dataset: Dataset = reader.read(reading)
    if not dataset:
        raise InputError(f"the dataset {root} has no images" + (f" in the split {split!r}" if split else ""))
    dataset = dataset.filtered(difficult=difficult, truncated=truncated, classes=classes)
    if needs_objects and not any(len(example.boxes) for example in dataset):
        raise InputError(f"the dataset {root} has no usable objects: there are none, or only crowds, empty or left out")
    return dataset


def is_dataset(path: Path) -> bool:
    """Tell a dataset from an image or a folder of images, among which a label file may be a stray one."""
    return _marked_reader(path) is not None


def _marked_reader(root: Path) -> ModuleType | None:
    return next((module for module in (voc, coco, yolo) if module.has_layout(root)), None)
