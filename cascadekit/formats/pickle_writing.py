"""Writes pickles that Python 2.7 and any NumPy can load, without holding them in memory."""

import io
import pickle
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

PROTOCOL = 2


class Items:
    """The items of a list, produced while it is written."""

    def __init__(self, items: Iterable[object]) -> None:
        self.items = items


def write_dict(pairs: Iterable[tuple[object, object]], file: BinaryIO) -> None:
    """Write a dict. `pickle` would buffer all of it, so the outer containers' opcodes are written here."""
    file.write(pickle.PROTO + bytes([PROTOCOL]) + pickle.EMPTY_DICT)
    for key, value in pairs:
        file.write(_opcodes(key))
        if isinstance(value, Items):
            file.write(pickle.EMPTY_LIST)
            for item in value.items:
                file.write(_opcodes(item) + pickle.APPEND)
        else:
            file.write(_opcodes(value))
        file.write(pickle.SETITEM)
    file.write(pickle.STOP)


class _PortablePickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """NumPy 2 would name private modules that NumPy 1 lacks."""
        if not isinstance(obj, np.ndarray):
            return NotImplemented
        return (np.array, (obj.tolist(), "float32")) if obj.size else (np.zeros, (obj.shape, "float32"))


def _opcodes(value: object) -> bytes:
    buffer = io.BytesIO()
    _PortablePickler(buffer, PROTOCOL).dump(value)
    return buffer.getvalue()[2:-1]  # without PROTO and STOP
