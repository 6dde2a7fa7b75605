"""Reads a proposals file of any format."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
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
from cascadekit.formats.records import MASKS
from cascadekit.formats.table import Ranked
from cascadekit.formats.turning import turned
from cascadekit.images.files import read_header

READ_HERE = ("coco", "csv", "native")
STARTS = {native.SIGNATURE: "native", b"MATLAB": "fast-rcnn", b"[": "coco"}
FOLDER_ENDINGS = {".npy": "detreg", "_boxes.mat": "fast-rcnn-demo", ".mat": "fast-rcnn-ijcv", ".pkl": "soco"}


class ProposalsByImage(dict[str, Proposals]):
    """A file's proposals by `str(id)`.

    Attributes:
        failures: Why the run that wrote the file could not do an image, by the same keys. Such an image is here with
            no boxes, so a figure that is measured on the file should be given with `len(failures)`.
    """

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}


def read_proposals(
    path: str | os.PathLike[str],
    format: str | None = None,
    dataset: Sequence[Example] | None = None,
    *,
    exif: bool | None = None,
) -> ProposalsByImage:
    """Return a file's proposals by `str(id)`, best first, with columns and masks. Loading runs no code from it.

    Another tool's boxes are not clipped, and images that the file lacks are absent. The result's `failures` names
    the images on which cascadekit's run failed.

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
            rows = [(id, row, _as_stored(row)) for id, row in zip(likely_ids(table), table.rows.values(), strict=True)]
        else:
            habit = FORMATS[name or table.format or ""].exif if exif is None else exif
            rows = [(str(one.id), row, _as_labelled(row, one, habit)) for one, row in matched(table, dataset)]
    except (InputError, OSError) as error:
        raise InputError(f"cannot read the proposals {source}: {error}") from error
    result = ProposalsByImage()
    for id, row, found in rows:
        result[id] = found
        if row.entry and row.entry.failure is not None:
            result.failures[id] = row.entry.failure
    return result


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
    stated = row.entry or row.columns.get(MASKS)
    width, height = np.ceil(row.boxes[:, 2:].max(axis=0, initial=0)) if stated is None else stated.size
    return Proposals(row.boxes, row.scores, (int(width), int(height)), row.columns)


def _as_labelled(row: Ranked, example: Example, exif: bool | None) -> Proposals:
    """Bring boxes into the pixels that the example's objects refer to."""
    found, entry = _as_stored(row), row.entry
    if entry is not None and entry.failure is None:
        found = turned(found, entry.orientation if entry.exif else 1, entry.orientation if example.exif else 1)
    elif exif is not None and exif != example.exif:
        with suppress(InputError):  # the dataset's reader has reported it
            header = read_header(example.path)
            found = replace(found, size=header.size(exif))
            found = turned(found, header.orientation if exif else 1, header.orientation if example.exif else 1)
    is_sized = found.masks is not None or (entry is not None and entry.failure is None)
    if not all(example.size):
        return found
    if is_sized and found.size != example.size:
        raise InputError(f"its boxes for {example.path} are of an image of size {found.size}, not {example.size}")
    return replace(found, size=example.size)
