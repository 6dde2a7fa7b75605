"""COCO results: a JSON list with an object for each box."""

import json
from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import read_bytes
from cascadekit.formats.conventions import XYWH
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table


class _Written(msgspec.Struct, gc=False):
    image_id: msgspec.Raw
    category_id: int
    bbox: list[float]
    score: float


class _Found(msgspec.Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, float, float, float]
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
    values: dict[int | str, array[float]] = defaultdict(lambda: array("d"))
    decode = msgspec.json.Decoder(_Found, strict=False).decode
    # One result at a time, because millions of them as objects take several times the file's size.
    for number, text in enumerate(_results(read_bytes(path)), 1):
        try:
            found = decode(text)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise InputError(f"it is not a list of COCO results: in result {number}: {error}") from error
        values[found.image_id].fromlist([*found.bbox, found.score])
    table = Table()
    for id, flat in values.items():
        table.add(id, np.reshape(flat, (-1, 5)), convention=XYWH)
    return table


def _results(content: bytes) -> list[msgspec.Raw]:
    try:
        return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=list[msgspec.Raw])
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is not a list of COCO results: {error}") from error
