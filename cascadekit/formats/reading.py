"""Reads a proposals file of any format."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from cascadekit.core.proposals import Proposals
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError
from cascadekit.files import files_below, open_regular
from cascadekit.formats import native, pickles
from cascadekit.formats.catalog import FORMATS, SUFFIXES, format_named
from cascadekit.formats.isolation import read_isolated
from cascadekit.formats.matching import likely_ids, matched
from cascadekit.formats.table import Ranked
from cascadekit.images.files import read_header
from cascadekit.images.orientation import reoriented

READ_HERE = ("coco", "csv", "native")
STARTS = {native.SIGNATURE: "native", b"MATLAB": "fast-rcnn", b"[": "coco"}
FOLDER_ENDINGS = {".npy": "detreg", "_boxes.mat": "fast-rcnn-demo", ".mat": "fast-rcnn-ijcv", ".pkl": "soco"}


def read_proposals(
    path: str | os.PathLike[str],
    format: str | None = None,
    dataset: Sequence[Example] | None = None,
    *,
    exif: bool | None = None,
) -> Mapping[str, Proposals]:
    """Return a file's proposals by `str(id)`, best first. Loading runs no code from the file.

    Another tool's boxes are not clipped, and images that the file lacks are absent.

    Args:
        path: A file, or the folder of a format that has a file for each image.
        format: Its format's name, if that cannot be told from the file.
        dataset: Gives the ids, sizes and EXIF habit. Without it, the keys are the file's own, and the size is that
            of the boxes' extent unless the file is native.
        exif: Whether the file's boxes refer to images with their EXIF orientation applied, if not as its format has it.
    """
    source = Path(path)
    if not source.exists():
        raise InputError(f"the proposals file {source} does not exist")
    try:
        name = format or _format_of(source)
        read = partial(pickles.read, None) if name is None else format_named(name).storage.read
        table = read(source) if name in READ_HERE else read_isolated(read, source)
        if dataset is None:
            return dict(zip(likely_ids(table), map(_as_stored, table.rows.values()), strict=True))
        habit = FORMATS[name or table.format or ""].exif if exif is None else exif
        return {str(example.id): _as_labelled(row, example, habit) for example, row in matched(table, dataset)}
    except (InputError, OSError) as error:
        raise InputError(f"cannot read the proposals {source}: {error}") from error


def _format_of(path: Path) -> str | None:
    """Return None for a pickle, whose content tells its format."""
    if path.is_dir():
        names = [file.name for file in files_below(path)]
        found = [format for ending, format in FOLDER_ENDINGS.items() if any(name.endswith(ending) for name in names)]
    else:
        with open_regular(path) as file:
            start = file.read(len(native.SIGNATURE))
        if start.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
            return None
        found = [format for suffix, format in {**SUFFIXES, ".tsv": "csv"}.items() if path.suffix.lower() == suffix]
        found = [format for signature, format in STARTS.items() if start.startswith(signature)] + found
    if not found:
        raise InputError(f"its format cannot be told: name it, one of {', '.join(FORMATS)}")
    return found[0]


def _as_stored(row: Ranked) -> Proposals:
    width, height = row.entry.size if row.entry else np.ceil(row.boxes[:, 2:].max(axis=0, initial=0))
    return Proposals(row.boxes, row.scores, (int(width), int(height)))


def _as_labelled(row: Ranked, example: Example, exif: bool | None) -> Proposals:
    """Bring boxes into the pixels that the example's objects refer to."""
    boxes, entry = row.boxes, row.entry
    if entry is not None and entry.failure is None:
        boxes, size = reoriented(boxes, entry.size, entry.orientation, entry.exif, example.exif)
        if size != example.size and all(example.size):
            raise InputError(f"its boxes for {example.path} are of an image of size {size}, not {example.size}")
    elif exif is not None and exif != example.exif:
        with suppress(InputError):  # the dataset's reader has reported it
            header = read_header(example.path)
            boxes, _ = reoriented(boxes, header.size(exif), header.orientation, exif, example.exif)
    return Proposals(boxes, row.scores, example.size)
