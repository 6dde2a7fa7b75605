"""Fast R-CNN's MATLAB files. SciPy reads them; they are written here, since it needs all images in memory at once."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import open_regular
from cascadekit.formats.conventions import MATLAB_YX
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table

# Of the Level 5 MAT-file format: the header, then the codes of data types and of array classes.
HEADER = b"MATLAB 5.0 MAT-file, written by cascadekit".ljust(116) + bytes(8) + b"\x00\x01IM"
INT8, INT32, UINT32, DOUBLE, MATRIX, UTF8 = 1, 5, 6, 9, 14, 16
CELL_CLASS, CHAR_CLASS, DOUBLE_CLASS = 1, 4, 6
LARGEST_VARIABLE = 2**32 - 1


def write(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write the cell arrays `boxes` and `images`, with a cell for each image in the dataset's order."""
    file.write(HEADER)
    matrices = (_doubles(MATLAB_YX.from_xyxy(record.boxes)) for record in results.records())
    _write_cells("boxes", (1, len(keys)), matrices, file)
    _write_cells("images", (len(keys), 1), (_text(str(key)) for key in keys), file)


def read(path: Path) -> Table:
    """Read the cell array `boxes`, and `images` if it is there."""
    variables = _variables(path)
    if variables["boxes"].dtype != object:
        raise InputError("its `boxes` is not a cell array; for a file an image, name their folder")
    cells = variables["boxes"].ravel()
    names = [np.ravel(cell)[0].item() for cell in variables["images"].ravel()] if "images" in variables else []
    table = Table(keyed_by="id" if len(names) == len(cells) else "position")
    for position, boxes in enumerate(cells):
        table.add(names[position] if table.keyed_by == "id" else position, boxes, convention=MATLAB_YX)
    return table


def save_matrix(file: BinaryIO, boxes: np.ndarray) -> None:
    """Write one image's file."""
    file.write(HEADER + _doubles(boxes, "boxes"))


def load_matrix(path: Path) -> Any:
    """Read one image's file."""
    return _variables(path)["boxes"]


def _variables(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        with open_regular(path) as file:
            variables: dict[str, Any] = loadmat(file, variable_names=["boxes", "images"])
    except NotImplementedError:
        raise InputError(f"{path.name} is a MATLAB 7.3 file: save it again with -v7") from None
    if "boxes" not in variables:
        raise InputError(f"{path.name} has no variable `boxes`")
    return variables


def _write_cells(name: str, shape: tuple[int, int], cells: Iterable[bytes], file: BinaryIO) -> None:
    start = file.tell()
    file.write(_element(MATRIX, _array_head(CELL_CLASS, shape, name)))
    file.writelines(cells)
    end = file.tell()
    if end - start - 8 > LARGEST_VARIABLE:
        raise InputError("a MATLAB variable holds at most 4 GiB: use a smaller --top, or the format fast-rcnn-ijcv")
    file.seek(start)
    file.write(struct.pack("<II", MATRIX, end - start - 8))
    file.seek(end)


def _doubles(matrix: np.ndarray, name: str = "") -> bytes:
    data = _element(DOUBLE, matrix.astype("<f8").tobytes("F"))
    return _element(MATRIX, _array_head(DOUBLE_CLASS, matrix.shape, name) + data)


def _text(text: str) -> bytes:
    encoded = text.encode(errors="replace")
    return _element(MATRIX, _array_head(CHAR_CLASS, (1, len(text)), "") + _element(UTF8, encoded))


def _array_head(array_class: int, shape: tuple[int, ...], name: str) -> bytes:
    flags = _element(UINT32, struct.pack("<II", array_class, 0))
    return flags + _element(INT32, struct.pack("<ii", *shape)) + _element(INT8, name.encode())


def _element(data_type: int, data: bytes) -> bytes:
    return struct.pack("<II", data_type, len(data)) + data + bytes(-len(data) % 8)
