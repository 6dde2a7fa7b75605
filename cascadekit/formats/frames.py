"""Checksummed frames of JSON and raw bytes, of which native files and journals consist."""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import open_regular
from cascadekit.formats.records import Entry, Record

T = TypeVar("T")

PREFIX = struct.Struct("<III")  # the lengths of the text and of the data, and the CRC-32 of both
BYTES_PER_BOX = 20


def frame(description: object, data: bytes = b"") -> bytes:
    """Return one frame."""
    # The standard library's JSON also carries file names that are not valid Unicode.
    text = json.dumps(msgspec.to_builtins(description), separators=(",", ":")).encode()
    return PREFIX.pack(len(text), len(data), zlib.crc32(data, zlib.crc32(text))) + text + data


def read_frame(file: BinaryIO, kind: type[T]) -> tuple[T, bytes]:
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


def data_of(record: Record) -> bytes:
    """Return a record's boxes, then its scores, as little-endian float32."""
    return record.boxes.astype("<f4").tobytes() + record.scores.astype("<f4").tobytes()


def record_at(path: Path, offset: int) -> Record:
    """Read the record whose frame starts at a known place."""
    with open_regular(path) as file:
        file.seek(offset)
        entry, data = read_frame(file, Entry)
    count, rest = divmod(len(data), BYTES_PER_BOX)
    values = np.frombuffer(data, "<f4", 5 * count).astype(np.float32)
    if rest or not np.isfinite(values).all():
        raise InputError(f"{path} is damaged at byte {offset}: the boxes are not rows of finite numbers")
    return Record(entry, values[: 4 * count].reshape(-1, 4), values[4 * count :])
