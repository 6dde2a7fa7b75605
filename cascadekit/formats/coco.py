"""COCO results: a JSON list with an object for each box."""

import json
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import read_bytes
from cascadekit.formats.conventions import XYWH
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table, grouped


class _Written(msgspec.Struct, gc=False):
    image_id: msgspec.Raw
    category_id: int
    bbox: list[float]
    score: float


class _Box(msgspec.Struct, gc=False, array_like=True, forbid_unknown_fields=True):
    """Unlike a tuple, this is hidden from the garbage collector, which would go through millions again and again."""

    x: float
    y: float
    width: float
    height: float


class _Found(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: _Box
    score: float = 0


def write(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write the list, a line an image."""
    category, separator = results.run.category_id, b"\n"
    file.write(b"[")
    for key, record in zip(keys, results.records(), strict=True):
        id = msgspec.Raw(json.dumps(key))
        rows = zip(XYWH.from_xyxy(record.boxes).tolist(), record.scores.tolist(), strict=True)
        if text := msgspec.json.encode([_Written(id, category, box, score) for box, score in rows])[1:-1]:
            file.write(separator + text)
            separator = b",\n"
    file.write(b"\n]\n")


def read(path: Path) -> Table:
    """Read the boxes of all categories."""
    content = read_bytes(path)
    try:
        found = msgspec.json.decode(content.decode(json.detect_encoding(content)), type=list[_Found], strict=False)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is not a list of COCO results: {error}") from error
    numbers = chain.from_iterable(msgspec.structs.astuple(row.bbox) for row in found)
    boxes = np.fromiter(numbers, float, 4 * len(found)).reshape(-1, 4)
    scores = np.array([row.score for row in found])
    table = Table()
    for id, rows in grouped([row.image_id for row in found]).items():
        chosen = np.array(rows)
        table.add(id, boxes[chosen], scores[chosen], XYWH)
    return table
