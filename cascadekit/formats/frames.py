"""Checksummed frames of JSON and raw bytes, of which native files and journals consist."""

import json
import math
import os
import struct
import zlib
from typing import Any, BinaryIO

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.formats import rle
from cascadekit.formats.records import MASKS, Count, Entry, Record

PREFIX = struct.Struct("<III")  # the lengths of the text and of the data, and the CRC-32 of both


class _Stored(Entry):
    """An entry, and what follows its boxes and scores.

    Attributes:
        columns: The shape of a row of each float32 column, or None for one that repeats the scores.
        masks: The number of bytes that the masks take at the end: COCO's RLE, a line each.
        stamp: In a journal, what shows whether the image has changed.
    """

    columns: dict[str, tuple[Count, ...] | None] = {}  # noqa: RUF012 (msgspec copies it)
    masks: Count | None = None
    stamp: Any = None


def frame(description: object, data: bytes = b"") -> bytes:
    """Return one frame."""
    # The standard library's JSON also carries file names that are not valid Unicode.
    text = json.dumps(msgspec.to_builtins(description), separators=(",", ":")).encode()
    return PREFIX.pack(len(text), len(data), zlib.crc32(data, zlib.crc32(text))) + text + data


def read_frame[T](file: BinaryIO, kind: type[T]) -> tuple[T, bytes]:
    """Return the description and the data of the next frame."""
    start = file.tell()
    text_length, data_length, checksum = PREFIX.unpack(file.read(PREFIX.size).ljust(PREFIX.size, b"\0"))
    if start + PREFIX.size + text_length + data_length > os.fstat(file.fileno()).st_size:
        raise InputError(f"{file.name} is truncated or damaged at byte {start}")
    text, data = file.read(text_length), file.read(data_length)
    try:
        if zlib.crc32(data, zlib.crc32(text)) != checksum:
            raise ValueError("wrong checksum")
        return msgspec.convert(json.loads(text), kind), data
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{file.name} is damaged at byte {start}: {error}") from error


def record_frame(record: Record, stamp: object = None) -> bytes:
    """Return an image's frame."""
    stored, arrays, lines = _Stored(**msgspec.structs.asdict(record.entry), stamp=stamp), [], b""
    for name, column in sorted(record.columns.items()):
        if name == MASKS:
            lines = "\n".join(map(rle.compressed, column.runs)).encode()
            stored.masks = len(lines)
        elif np.array_equal(column, record.scores):
            stored.columns[name] = None
        else:
            stored.columns[name] = column.shape[1:]
            arrays.append(column)
    numbers = b"".join(array.astype("<f4").tobytes() for array in (record.boxes, record.scores, *arrays))
    return frame(stored, numbers + lines)


def read_entry(file: BinaryIO) -> tuple[Entry, Any]:
    """Return the entry and the stamp of the next image's frame."""
    stored = read_frame(file, _Stored)[0]
    return _entry_of(stored), stored.stamp


def record_at(file: BinaryIO, offset: int) -> Record:
    """Read the record whose frame starts at a known place."""
    file.seek(offset)
    stored, data = read_frame(file, _Stored)
    try:
        return _unpacked(stored, data)
    except ValueError as error:
        raise InputError(f"{file.name} is damaged at byte {offset}: {error}") from error


def _entry_of(stored: _Stored) -> Entry:
    return Entry(*(getattr(stored, name) for name in Entry.__struct_fields__))


def _unpacked(stored: _Stored, data: bytes) -> Record:
    shapes = [(4,), (), *(shape for shape in stored.columns.values() if shape is not None)]
    widths, end = [math.prod(shape) for shape in shapes], len(data) - (stored.masks or 0)
    values = np.frombuffer(data[:end], "<f4").astype(np.float32)
    count, rest = divmod(len(values), sum(widths))
    if rest or end < 0 or MASKS in stored.columns or not np.isfinite(values).all():
        raise ValueError("the boxes are not rows of finite numbers")
    parts = np.split(values, count * np.cumsum(widths[:-1]))
    boxes, scores, *arrays = (part.reshape(count, *shape) for part, shape in zip(parts, shapes, strict=True))
    columns: dict[str, Any] = {name: scores if own is None else arrays.pop(0) for name, own in stored.columns.items()}
    if stored.masks is not None:
        from cascadekit.core.masks import Masks

        columns[MASKS] = Masks(map(rle.expanded, data[end:].splitlines()), stored.size)
        if len(columns[MASKS]) != count:
            raise ValueError("there is not a mask for each box")
    return Record(_entry_of(stored), boxes, scores, columns)
