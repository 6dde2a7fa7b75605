"""CSV: a row for each box."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import printable, read_text
from cascadekit.formats.conventions import XYWH, XYXY, Convention
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table

# A spreadsheet runs a cell that starts with one of these. An apostrophe makes it text, and so needs one itself.
ACTIVE = ("=", "+", "-", "@", "\t", "\r", "\n", " ", "'")
FILE_COLUMNS = ("file", "filename", "imagepath", "path")
IMAGE_COLUMNS = ("imageid", "image", *FILE_COLUMNS, "id")  # beside a file, an `id` is often the box's
SCORE_COLUMNS = ("score", "confidence")
BOX_COLUMNS = {
    ("x1", "y1", "x2", "y2"): XYXY,
    ("xmin", "ymin", "xmax", "ymax"): XYXY,
    ("x", "y", "w", "h"): XYWH,
    ("x", "y", "width", "height"): XYWH,
}
HEADER_WITHIN = 20  # lines


def write(results: Results, keys: Sequence[Key], file: BinaryIO) -> None:
    """Write UTF-8 text. JSON's encoder prints numbers several times faster than Python does."""
    file.write(b"image_id,file,x1,y1,x2,y2,score\n")
    for key, record in zip(keys, results.records(), strict=True):
        if len(record.boxes):
            start = f"{_cell(key)},{_cell(record.entry.name.file)},".encode()
            rows = msgspec.json.encode(_nine_digits(np.column_stack([record.boxes, record.scores])).tolist())
            file.write(start + rows[2:-2].replace(b".0,", b",").replace(b"],[", b"\n" + start) + b"\n")


def _nine_digits(values: np.ndarray) -> np.ndarray:
    """Round to the digits that give a float32 back exactly."""
    values = values.astype(float)
    scales = 10 ** np.maximum(8 - np.floor(np.log10(np.abs(values) + (values == 0))), 0)
    rounded: np.ndarray = np.rint(values * scales) / scales
    return rounded


def read(path: Path) -> Table:
    """Read a table by its columns' names, also as a spreadsheet saves it again."""
    text = io.StringIO(read_text(path), newline="")
    try:
        delimiter, header_line, header, sides, convention = _header(text)
        image = next(header.index(name) for name in IMAGE_COLUMNS if name in header)
        file = next((header.index(name) for name in FILE_COLUMNS if name in header), image)
        columns = [header.index(name) for name in (*sides, *[name for name in SCORE_COLUMNS if name in header][:1])]
        values: dict[tuple[str, str], array[float]] = {}
        rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in rows:
            if not "".join(row).strip():
                continue
            try:
                names = row[image] or row[file], "" if file == image else row[file]
                if any(row[len(header) :]):
                    raise ValueError("it has too many cells")
                if not names[0] or bool(names[1]) != bool(next(iter(values), names)[1]):  # such as a row of totals
                    raise ValueError("it names no image, or only some rows name a file")
                numbers = [float(row[at] if delimiter == "," else row[at].replace(",", ".")) for at in columns]
            except (ValueError, IndexError) as error:
                cause = "it has too few cells" if isinstance(error, IndexError) else f"{error!s:.80}"
                raise InputError(f"line {header_line + rows.line_num} is not a box: {cause}") from None
            values.setdefault(names, array("d")).extend(numbers)
    except csv.Error as error:
        raise InputError(f"it is not valid CSV: {error}") from error
    table = Table()
    for (key, name), flat in zip(_images(list(values)), values.values(), strict=True):
        table.add(key, np.reshape(flat, (-1, len(columns))), convention=convention, file=name or None)
    return table


def _images(cells: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return each image's key and file. An id is tidied only if that leaves the images apart and fits its file."""
    ids, files = [id for id, _ in cells], [_text(file) for _, file in cells]
    tidy = list(map(_text, ids))
    if all(re.fullmatch(r"\d+(\.0+)?", id) for id in tidy) and not any(".0." in file for file in files):
        tidy = [id.partition(".")[0] for id in tidy]  # a column of floats, as pandas saves it
    choices = (tidy, [id.removeprefix("'") for id in ids], files)  # a spreadsheet turns both 07 and 7 into 7
    return list(zip(next((keys for keys in choices if len(set(keys)) == len(keys)), tidy), files, strict=True))


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") else cell.strip()


def _cell(name: Key) -> str:
    text = printable(str(name))
    if text.startswith(ACTIVE) or text != text.strip():
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"'


def _header(lines: Iterator[str]) -> tuple[str, int, list[str], tuple[str, ...], Convention]:
    """Return the delimiter, the header's line number and names, and the box's columns with their convention."""
    for number, line in zip(range(1, HEADER_WITHIN + 1), lines, strict=False):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter))
            header = ["".join(filter(str.isalnum, cell.lower())) for cell in cells]
            for sides, convention in BOX_COLUMNS.items():
                if set(sides) <= set(header) and set(IMAGE_COLUMNS) & set(header):
                    return delimiter, number, header, sides, convention
    raise InputError("it has no header with the columns image_id, x1, y1, x2, y2")
