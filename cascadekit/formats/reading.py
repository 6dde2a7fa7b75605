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
from cascadekit.errors import ConfigError, InputError
from cascadekit.files import files_below, open_regular, printable
from cascadekit.formats import native, pickles
from cascadekit.formats.catalog import FORMATS, SUFFIXES, format_named
from cascadekit.formats.description import Description, description_of
from cascadekit.formats.isolation import read_isolated
from cascadekit.formats.matching import Match, likely_ids, matched
from cascadekit.formats.records import MASKS, Habit
from cascadekit.formats.table import Ranked, Table
from cascadekit.formats.turning import turn_for, turned
from cascadekit.images.files import read_header
from cascadekit.images.orientation import turned_size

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
    match: Match | None = None,
) -> ProposalsByImage:
    """Return a file's proposals by `str(id)`, best first, with columns and masks. Loading runs no code from it.

    Another tool's boxes are not clipped, and images that the file lacks are absent. The result's `failures` names
    the images on which cascadekit's run failed, as a native file or the `.run` file beside any other tells.

    Args:
        path: A file, or the folder of a format that has a file for each image.
        format: Its format's name, if that cannot be told from the file.
        dataset: Gives the ids, sizes and EXIF habit. Without it, the keys are the file's own, and the size is that
            of the boxes' extent unless the file is native.
        exif: Whether the file's boxes refer to images with their EXIF orientation applied, if not as its format has it.
        match: Whether its keys are the dataset's ids ("id") or its files' names ("file"), where both would fit.
    """
    source = Path(path)
    if not source.exists():
        raise InputError(f"the proposals file {source} does not exist")
    if match not in (None, "id", "file"):
        raise ConfigError(f"match must be 'id' or 'file', not {match!r}")
    try:
        description = description_of(source.resolve())
        name = format or (description.format if description else _format_of(source))
        read = partial(pickles.read, None) if name is None else format_named(name).storage.read
        table = read(source) if name in READ_HERE else read_isolated(read, source)
        habit = format_named(name or table.format or "").exif
        if description is not None and _add_description(table, description):
            habit = description.exif
        if dataset is None:
            rows = [(id, row, _as_stored(row)) for id, row in zip(likely_ids(table), table.rows.values(), strict=True)]
        else:
            habit, pairs = habit if exif is None else exif, matched(table, dataset, match)
            rows = [(str(one.id), row, _as_labelled(row, one, habit)) for one, row in pairs]
    except (InputError, OSError) as error:
        raise InputError(f"cannot read the proposals {source}: {error}") from error
    result = ProposalsByImage()
    for id, row, found in rows:
        result[id] = found
        if row.failure is not None:
            result.failures[id] = row.failure
    return result


def _add_description(table: Table, description: Description) -> bool:
    """Add the images that have no boxes, and each image's file and failure, if the description is of these images."""
    keys = {printable(key): key for key in table.rows}
    if not keys.keys() <= description.images.keys():
        return False
    for key, file in description.images.items():
        if key not in keys:
            table.add(key, [])
        row = table.rows[keys.get(key, key)]
        row.file, row.failure = file, description.failures.get(key)
    table.rows = {keys.get(key, key): table.rows[keys.get(key, key)] for key in description.images}
    return True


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


def _as_labelled(row: Ranked, example: Example, habit: Habit) -> Proposals:
    """Bring boxes into the pixels that the example's objects refer to."""
    found, entry = _as_stored(row), row.entry
    if entry is not None and entry.failure is None:
        found = turned(found, entry.turn, entry.orientation if example.exif else 1)
    elif habit is not None and habit != example.exif:
        with suppress(InputError):  # the dataset's reader has reported it
            header = read_header(example.path)
            seen = turn_for(habit, header.orientation, header.opencv_orientation)
            found = replace(found, size=turned_size(header.stored_size, seen))
            found = turned(found, seen, header.orientation if example.exif else 1)
    is_sized = found.masks is not None or (entry is not None and entry.failure is None)
    if not all(example.size):
        return found
    if is_sized and found.size != example.size:
        raise InputError(f"its boxes for {example.path} are of an image of size {found.size}, not {example.size}")
    return replace(found, size=example.size)
