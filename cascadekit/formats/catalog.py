"""The table of formats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cascadekit.errors import ConfigError
from cascadekit.formats import coco, conventions, folders, keys, matlab, native, pickles, spreadsheet
from cascadekit.formats.folders import FilePerImage
from cascadekit.formats.records import Key, Name, Results, Run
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
        exif: Whether its consumer applies EXIF orientation. None follows the labels, and else applies it.
    """

    name: str
    storage: OneFile | FilePerImage
    key: Callable[[Name, Run], Key]
    exif: bool | None

    @property
    def is_writable(self) -> bool:
        """False for a format that is only read."""
        return isinstance(self.storage, OneFile) or self.storage.save is not None


def _pickle(
    name: str, write: Callable[[Results, Sequence[Key], BinaryIO], None], key: Callable[[Name, Run], Key], exif: bool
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
        _pickle("mmdetection", pickles.write_mmdetection, keys.folder_and_file, True),
        # Both consumers take either name for the ids, which lets a reader tell the two files apart.
        _pickle("pcl", partial(pickles.write_inclusive, "indexes"), keys.pcl_id, True),
        _pickle("wetectron", partial(pickles.write_inclusive, "ids"), keys.wetectron_id, False),
        Format("fast-rcnn", OneFile(matlab.write, matlab.read), keys.plain_id, True),
        Format("fast-rcnn-demo", FilePerImage("_boxes.mat", conventions.INCLUSIVE, *_MAT), keys.stem, True),
        Format("fast-rcnn-ijcv", FilePerImage(".mat", conventions.MATLAB, *_MAT), keys.stem, True),
        Format("detreg", FilePerImage(".npy", conventions.XYXY, *_NPY), keys.before_first_dot, False),
        Format("opencv", FilePerImage(".npy", conventions.XYWH, *_NPY), keys.stem, True),
        Format("soco", FilePerImage(".pkl", conventions.SHORT_XYWH, folders.load_regions), keys.stem, False),
    )
}
SUFFIXES = {".json": "coco", ".csv": "csv", ".proposals": "native", ".mat": "fast-rcnn"}
WRITABLE = [name for name, format in FORMATS.items() if format.is_writable]


def format_named(name: str) -> Format:
    """Look a format up."""
    if name not in FORMATS:
        raise ConfigError(f"unknown format {name!r}; known: {', '.join(FORMATS)}")
    return FORMATS[name]


def output_format(path: Path | None, name: str | None) -> Format:
    """Return the format to write: the one named, or else the one that the file's suffix stands for."""
    name = name or ("coco" if path is None else SUFFIXES.get(path.suffix.lower()))
    if name is None:
        raise ConfigError(f"the name {path} does not tell the format: pass --format, one of {', '.join(WRITABLE)}")
    format = format_named(name)
    if not format.is_writable:
        raise ConfigError(f"the format {name} is only read; written are: {', '.join(WRITABLE)}")
    if path is None and not (isinstance(format.storage, OneFile) and format.storage.is_text):
        raise ConfigError(f"the format {name} is not text: name a file with --out")
    return format
