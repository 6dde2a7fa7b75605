"""The rows of a YOLO label file: boxes, polygons and poses."""

import re
from collections.abc import Sequence
from pathlib import Path

from cascadekit.datasets.folders import start_of
from cascadekit.datasets.labels import LARGEST_LABEL_FILE, Box, around, bounds, coordinate
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError
from cascadekit.files import read_text

Row = tuple[float, ...]

ROW = re.compile(rb"^[ \t\xef\xbb\xbf\xff\xfe]*[\d.]+(?:[ \t,;]+[-+\d.eE]+){4}", re.MULTILINE)
# Boxes often overhang the image a little. Values beyond this are pixels that were never divided by the size.
LARGEST_FRACTION = 2


def has_rows(path: Path) -> bool:
    """Tell a label file from a list of images or a note."""
    return ROW.search(start_of(path, 2**10)) is not None


def read_rows(path: Path, reading: Reading, are_poses: bool) -> list[Row]:
    """Return each row as a class number and either a box's four values or a polygon's."""
    rows = []
    for line_number, line in enumerate(read_text(path, LARGEST_LABEL_FILE).splitlines(), 1):
        where = f"{path}, line {line_number}"
        if not (fields := line.partition("#")[0].split()):
            continue
        number, *values = (coordinate(field, f"{where}: a value") for field in fields)
        if len(values) < 4 or number < 0 or not number.is_integer():
            raise InputError(f"{where}: a row must be a class number, then centre x, centre y, width and height")
        if len(values) == 5:
            reading.note("rows with a confidence, as predictions have, taken as objects", path)
        if len(values) == 5 or are_poses:
            values = values[:4]
        if len(values) % 2:
            raise InputError(f"{where}: {len(values)} values are no polygon; for poses, pass --keypoints")
        if max(map(abs, values)) >= LARGEST_FRACTION:
            raise InputError(f"{where}: values must be fractions of the image's size; for poses, pass --keypoints")
        rows.append((number, *values))
    distinct = list(dict.fromkeys(rows))
    reading.note("repeated rows dropped", *[path] * (len(rows) - len(distinct)))
    return distinct


def box_of(row: Row) -> Box:
    """Return a row's box, in fractions of the image."""
    return around(*row[1:]) if len(row) == 5 else bounds(row[1:])


def look_like_poses(rows: Sequence[Row]) -> bool:
    """Tell whether long rows are a box and points inside it. A polygon's second corner lies near its others."""

    def is_pose(row: Row) -> bool:
        (x, y, width, height), rest = row[1:5], row[5:]
        if len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1}:  # visibility flags
            return True
        x1, y1, x2, y2 = around(x, y, 1.2 * width, 1.2 * height)
        points = [(width, height), *(point for point in zip(rest[::2], rest[1::2], strict=True) if max(point) > 0)]
        is_corner_near, *are_inside = (x1 <= x <= x2 and y1 <= y <= y2 for x, y in points)
        return all(are_inside) and not is_corner_near

    return len({len(row) for row in rows}) == 1 and sum(map(is_pose, rows)) > len(rows) / 4
