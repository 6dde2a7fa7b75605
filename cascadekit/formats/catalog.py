"""The table of formats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cascadekit.errors import ConfigError
from cascadekit.formats import coco, conventions, folders, keys, matlab, native, pickles, spreadsheet
from cascadekit.formats.folders import FilePerImage
from cascadekit.formats.labelled import coco as coco_dataset
from cascadekit.formats.labelled import label_studio, voc, yolo
from cascadekit.formats.labelled.folder import DatasetFolder
from cascadekit.formats.records import Habit, Key, Name, Results, Run
from cascadekit.formats.table import Table


@dataclass(frozen=True)
class OneFile:
    """How a format with all images in one file is written and read. Text can go to standard output."""

    write: Callable[[Results, Sequence[Key], BinaryIO], None]
    read: Callable[[Path], Table]
    is_text: bool = False


@dataclass(frozen=True)
class Format:
    """A kind of proposals file.

    Attributes:
        key: What its consumer calls an image.
        exif: Whether its consumer applies an image's orientation.
    """

    name: str
    storage: OneFile | FilePerImage | DatasetFolder
    key: Callable[[Name, Run], Key]
    exif: Habit

    @property
    def is_writable(self) -> bool:
        """False for a format that is only read."""
        return not isinstance(self.storage, FilePerImage) or self.storage.save is not None

    @property
    def is_dataset(self) -> bool:
        """Whether it holds the images too."""
        return isinstance(self.storage, DatasetFolder)


def _pickle(
    name: str, write: Callable[[Results, Sequence[Key], BinaryIO], None], key: Callable[[Name, Run], Key], exif: Habit
) -> Format:
    return Format(name, OneFile(write, partial(pickles.read, name)), key, exif)


_NPY = (folders.load_npy, folders.save_npy)
_MAT = (matlab.load_matrix, matlab.save_matrix)

FORMATS = {
    format.name: format
    for format in (
        Format("coco", OneFile(coco.write, coco.read, is_text=True), keys.coco_id, None),
        Format("csv", OneFile(spreadsheet.write, spreadsheet.read, is_text=True), keys.plain_id, None),
        Format("native", OneFile(native.write, native.read), keys.plain_id, None),
        _pickle("detectron2", pickles.write_detectron2, keys.plain_id, True),
        _pickle("mmdetection", pickles.write_mmdetection, keys.folder_and_file, "opencv"),
        # Both consumers take either name for the ids, which lets a reader tell the two files apart.
        _pickle("pcl", partial(pickles.write_inclusive, "indexes"), keys.pcl_id, "opencv"),
        _pickle("wetectron", partial(pickles.write_inclusive, "ids"), keys.wetectron_id, False),
        Format("fast-rcnn", OneFile(matlab.write, matlab.read), keys.plain_id, "opencv"),
        Format("fast-rcnn-demo", FilePerImage("_boxes.mat", conventions.INCLUSIVE, *_MAT), keys.stem, "opencv"),
        Format("fast-rcnn-ijcv", FilePerImage(".mat", conventions.MATLAB, *_MAT), keys.stem, "opencv"),
        Format("detreg", FilePerImage(".npy", conventions.XYXY, *_NPY), keys.before_first_dot, False),
        Format("opencv", FilePerImage(".npy", conventions.XYWH, *_NPY), keys.stem, "opencv"),
        Format("soco", FilePerImage(".pkl", conventions.SHORT_XYWH, folders.load_regions), keys.stem, False),
    )
}
DATASETS = {
    name: Format(name, DatasetFolder(images, module.write), keys.plain_id, None)
    for name, images, module in (
        ("yolo", "images", yolo),
        ("coco-dataset", "images", coco_dataset),
        ("voc", "JPEGImages", voc),
        ("label-studio", "images", label_studio),
    )
}
SUFFIXES = {".json": "coco", ".csv": "csv", ".proposals": "native", ".mat": "fast-rcnn"}
WRITABLE = [name for name, format in FORMATS.items() if format.is_writable]
WRITTEN = ", ".join([*WRITABLE, *DATASETS])


def format_named(name: str) -> Format:
    """Look a format up."""
    if name not in (known := FORMATS | DATASETS):
        raise ConfigError(f"unknown format {name!r}; known: {', '.join(known)}")
    return known[name]


def output_format(path: Path | None, name: str | None) -> Format:
    """Return the format to write: the one named, or else the one that the file's suffix stands for."""
    name = name or ("coco" if path is None else SUFFIXES.get(path.suffix.lower()))
    if name is None:
        raise ConfigError(f"the name {path} does not tell the format: pass --format, one of {WRITTEN}")
    format = format_named(name)
    if not format.is_writable:
        raise ConfigError(f"the format {name} is only read; written are: {WRITTEN}")
    if path is None and not (isinstance(format.storage, OneFile) and format.storage.is_text):
        raise ConfigError(f"the format {name} cannot go to standard output: say where with --out")
    return format
