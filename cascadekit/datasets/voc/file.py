"""What a VOC XML file holds, with what common exporters add to it."""

import math
import re
from pathlib import Path
from typing import Any

from cascadekit.datasets.labels import (
    LARGEST_LABEL_FILE,
    UNNAMED,
    Box,
    Entry,
    Labelled,
    around,
    bounds,
    coordinate,
    turned,
)
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError
from cascadekit.files import read_bytes

Element = Any

SIDES = ("xmin", "ymin", "xmax", "ymax")
FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "1": True, "true": True, "yes": True}


def parse(path: Path, reading: Reading) -> Element | None:
    """Return a file's root with its tags in lower case, or None if the file is something else."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        annotation = etree.fromstring(read_bytes(path, LARGEST_LABEL_FILE).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path} is not valid XML: {error.msg}") from error
    for element in annotation.iter():
        if not isinstance(element.tag, str):
            raise InputError(f"{path} uses the entity {element.text}, which is not expanded: write out its value")
        element.tag = element.tag.rpartition("}")[2].rpartition(":")[2].lower()
    if annotation.tag == "annotations" and annotation.find("meta") is not None and reading.needs_objects:
        raise InputError(f"{path} is in CVAT's own format: export the task as COCO, PASCAL VOC or YOLO")
    if annotation.tag != "annotation":
        reading.note("XML files skipped because they are not VOC annotations", path)
        return None
    return annotation


def entry_of(id: str, image: Path, annotation: Element, path: Path, reading: Reading) -> Entry:
    """Return the labels in a parsed file."""
    is_studio = text(annotation, "owner/name") == "Label Studio"
    is_cvat = text(annotation, "source/annotation") == text(annotation, "source/image") == "Unknown"
    origin = int(not (is_studio or is_cvat)) if reading.origin is None else reading.origin
    objects = []
    for element in annotation.iterchildren("object"):
        where = f"{path}, line {element.sourceline}:"
        difficult, truncated = (_flag(element, name, where) for name in ("difficult", "truncated"))
        boxes = _boxes(element, where)
        if not boxes:
            reading.note("objects dropped because they have no box", path)
        for x1, y1, x2, y2 in boxes:
            if origin and min(x1, y1) == 0:
                reading.note("boxes that start at 0, though VOC counts from 1 (see --origin)", path)
            # A tool that saves a click without a drag writes equal sides.
            box = (x1, y1, x1, y1) if x1 == x2 or y1 == y2 else (x1 - origin, y1 - origin, x2, y2)
            label = text(element, "name") or UNNAMED
            objects.append(Labelled(turned(box, _rotation(element, where)), label, difficult, truncated))
    width, height = (coordinate(text(annotation, f"size/{n}") or 0, f"{path}: {n}") for n in ("width", "height"))
    return Entry(id, image, objects, (width, height), is_upright=is_studio)


def _boxes(element: Element, where: str) -> list[Box]:
    """Return an object's boxes or, failing those, the bounds of its other shapes. Its parts' are one level down."""

    def numbers(shape: Element, names: tuple[str, ...]) -> list[float]:
        return [coordinate(shape.findtext(name), f"{where} {name}") for name in names]

    if boxes := [bounds(numbers(box, SIDES)) for box in element.iterchildren("bndbox")]:
        return boxes
    for box in element.iterchildren("robndbox"):  # roLabelImg's
        x, y, width, height, radians = numbers(box, ("cx", "cy", "w", "h", "angle"))
        boxes.append(around(x, y, width, height, math.degrees(radians)))
    for polygon in element.iterchildren("polygon"):
        xs, ys = (
            [coordinate(node.text, f"{where} {node.tag}") for node in polygon.iter() if re.fullmatch(tag, node.tag)]
            for tag in (r"x\d*", r"y\d*")
        )
        if xs and ys:
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
    return boxes


def _rotation(element: Element, where: str) -> float:
    """CVAT writes a turned rectangle as it was before the turn, with the degrees among its attributes."""
    for attributes in element.iterchildren("attributes"):
        for attribute in attributes:
            if text(attribute, "name") == "rotation":
                return coordinate(text(attribute, "value") or 0, f"{where} rotation")
    return 0


def _flag(element: Element, name: str, where: str) -> bool:
    value = text(element, name).lower().removesuffix(".0")
    if value not in FLAGS:
        raise InputError(f"{where} {name} is {value!r:.40}, not 0 or 1")
    return FLAGS[value]


def text(element: Element, name: str) -> str:
    """Return a child's text, which is empty if there is no such child."""
    return str(element.findtext(name) or "").strip()
