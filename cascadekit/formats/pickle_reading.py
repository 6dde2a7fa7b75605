"""Reads pickles of plain containers, numbers and numeric arrays.

Nothing that a file names is imported or called. NumPy's own rebuilding functions trust their arguments, so they
have stand-ins here too, which only ever view bytes as numbers.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import open_regular


def load_plain(path: Path) -> Any:
    """Return a pickle's content. Its arrays may be stand-ins, which `np.asarray` accepts."""
    with open_regular(path) as file:
        return _Unpickler(file, encoding="latin1").load()


class _Dtype:
    def __init__(self, name: object, *_: object) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[<>=|]?([uif][1248]|b1|U\d+|O\d)|(float|u?int)\d\d?", name):
            raise InputError(f"it has an array of {name!r:.40}, not of numbers")
        self.dtype = np.dtype("O" if "O" in name else name)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.values: Any = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, data = state[-4:]
        # An array of objects is how some tools keep one array an image.
        self.values = list(data) if dtype.dtype.hasobject else _view(data, dtype, shape, "F" if is_fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.values, dtype)

    def __iter__(self) -> Any:
        return iter(self.values)


class _Fields(dict[str, Any]):
    """Stands in for MMEngine's InstanceData."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


def _view(data: bytes | str, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(_bytes(data), dtype.dtype).reshape(shape, order=order)


def _scalar(dtype: _Dtype, data: bytes | str) -> Any:
    return _view(data, dtype, (), "C").item()


def _array(values: list[Any], dtype: str) -> np.ndarray:
    return np.array(values, _Dtype(dtype).dtype)


def _empty(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    return np.empty(0, _Dtype(dtype).dtype).reshape(shape)


def _bytes(data: bytes | str = b"", *_: object) -> bytes:
    """Old protocols carry bytes as Latin-1 text."""
    return data.encode("latin1") if isinstance(data, str) else data


_STAND_INS: dict[str, Any] = {
    "numpy.array": _array,
    "numpy.zeros": _empty,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _view,
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.set": set,
    "collections.OrderedDict": dict,
    "mmengine.structures.instance_data.InstanceData": _Fields,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if known not in _STAND_INS:
            raise InputError(f"it holds an object of {known:.80}; only plain containers and arrays are unpickled")
        return _STAND_INS[known]
