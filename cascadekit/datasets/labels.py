"""Labels as their files state them, before they are compared with the images."""

import json
import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from cascadekit.datasets.example import CocoAnnotations
from cascadekit.errors import InputError
from cascadekit.files import read_bytes

Box = tuple[float, float, float, float]

LARGEST_LABEL_FILE = 2**26
LARGEST_COORDINATE = 1e9
UNNAMED = "object"

Coordinate = Annotated[float, msgspec.Meta(gt=-LARGEST_COORDINATE, lt=LARGEST_COORDINATE)]


class Labelled(NamedTuple):
    """One object, with a 0-based, half-open box.

    Attributes:
        is_ignored: It is a region, such as a crowd, and no object.
        is_relative: Its box stands for shares of the labelled size, or of 1×1, whichever way up the image is.
    """

    box: Box
    label: str
    difficult: bool = False
    truncated: bool = False
    is_ignored: bool = False
    is_relative: bool = False


@dataclass(frozen=True, eq=False)
class Entry:
    """One image's labels.

    Attributes:
        size: The width and height that the labels state. They state none unless both are above 0.
        coco: A row for each of `objects`, if they are from a COCO file.
        is_upright: The labelling tool is known to show images with their EXIF orientation applied.
    """

    id: str | int
    image: Path
    objects: Sequence[Labelled] = ()
    size: tuple[float, float] = (0, 0)
    coco: CocoAnnotations | None = None
    is_upright: bool = False

    @property
    def labelled_size(self) -> tuple[int, int] | None:
        """The stated size in whole pixels, if there is one."""
        width, height = map(round, self.size)
        return (width, height) if width > 0 and height > 0 else None


def coordinate(text: str | float | None, where: str) -> float:
    """Parse a number that `where` names in an error."""
    try:
        value = math.nan if text is None else float(text)
    except ValueError, OverflowError:
        value = math.nan
    if not abs(value) < LARGEST_COORDINATE:
        raise InputError(f"{where} is {'missing' if text is None else f'{text!r:.40}, not a usable number'}")
    return value


def composed(name: str) -> str:
    """Return a name in one Unicode form. macOS writes an accent as a letter of its own."""
    return unicodedata.normalize("NFC", name)


def bounds(points: Sequence[float]) -> Box:
    """Return the box around x, y, x, y, ... coordinates."""
    return min(points[0::2]), min(points[1::2]), max(points[0::2]), max(points[1::2])


def around(x: float, y: float, width: float, height: float, degrees: float = 0) -> Box:
    """Return the box around a rectangle that is turned about its centre x, y.

    >>> around(80, 60, 100, 20, degrees=90)
    (70.0, 10.0, 90.0, 110.0)
    """
    if degrees:
        cos, sin = (round(abs(function(math.radians(degrees))), 12) for function in (math.cos, math.sin))
        width, height = width * cos + height * sin, width * sin + height * cos
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def turned(box: Box, degrees: float) -> Box:
    """Return the box around one that is turned about its centre."""
    x1, y1, x2, y2 = box
    return around((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, degrees) if degrees else box


def parse_json[Content](
    file: Path, shape: type[Content], kind: str, hook: Callable[[Any], Any] | None = None
) -> Content:
    """Read a JSON file of a given shape. Unlike msgspec's parser, Python's takes NaN and any Unicode encoding."""
    content = read_bytes(file)
    try:
        return msgspec.convert(json.loads(content, object_hook=hook), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is not {kind}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}") from error
