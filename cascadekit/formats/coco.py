"""COCO results: a JSON list with an object for each box."""

import json
from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import printable, read_bytes
from cascadekit.formats import rle
from cascadekit.formats.conventions import XYWH
from cascadekit.formats.records import MASKS, Count, Key, Record, Results
from cascadekit.formats.table import Table

if TYPE_CHECKING:
    from cascadekit.core.masks import Masks


class Rle(msgspec.Struct, gc=False):
    """A mask. Its size is height and width."""

    size: tuple[Count, Count]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0, lt=2**32)]]


class _Written(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: msgspec.Raw
    category_id: int
    bbox: list[float]
    score: float
    segmentation: Rle | None = None


class _Found(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    score: float = 0
    segmentation: Rle | list[msgspec.Raw] | None = None  # polygons are passed over


def write(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write the list, a line an image."""
    category, separator = results.run.category_id, b"\n"
    file.write(b"[")
    for key, record in zip(keys, results.records(), strict=True):
        id = msgspec.Raw(json.dumps(printable(key) if isinstance(key, str) else key))
        columns = XYWH.from_xyxy(record.boxes).tolist(), record.scores.tolist(), segmentations(record)
        if text := msgspec.json.encode(list(map(_Written, repeat(id), repeat(category), *columns)))[1:-1]:
            file.write(separator + text)
            separator = b",\n"
    file.write(b"\n]\n")


def segmentations(record: Record) -> Sequence[Rle | None]:
    """Return each box's mask, or None for each."""
    if record.masks is None:
        return [None] * len(record.boxes)
    return [Rle(record.entry.size[::-1], rle.compressed(runs)) for runs in record.masks.runs]


def read(path: Path) -> Table:
    """Read the boxes of all categories, and an image's masks if each of its boxes has one as RLE."""
    masks: dict[int | str, list[Rle]] = defaultdict(list)
    values: dict[int | str, array[float]] = defaultdict(lambda: array("d"))
    decode = msgspec.json.Decoder(_Found, strict=False).decode
    # One result at a time, because millions of them as objects take several times the file's size.
    for number, text in enumerate(_results(read_bytes(path)), 1):
        try:
            found = decode(text)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise InputError(f"it is not a list of COCO results: in result {number}: {error}") from error
        values[found.image_id].fromlist([*found.bbox, found.score])
        if isinstance(found.segmentation, Rle):
            masks[found.image_id].append(found.segmentation)
    table = Table()
    for id, flat in values.items():
        columns = {MASKS: _masks(masks.pop(id))} if 5 * len(masks[id]) == len(flat) else {}
        table.add(id, np.reshape(flat, (-1, 5)), convention=XYWH, columns=columns)
    return table


def _masks(stated: list[Rle]) -> Masks:
    from cascadekit.core.masks import Masks

    runs = (rle.expanded(mask.counts.encode()) if isinstance(mask.counts, str) else mask.counts for mask in stated)
    return Masks(runs, stated[0].size[::-1])


def _results(content: bytes) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=list[msgspec.Raw])
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is not a list of COCO results: {error}") from error
