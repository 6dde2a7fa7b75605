"""What a COCO annotation file holds, with what common exporters add to it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from cascadekit.datasets.coco.masks import outline_of
from cascadekit.datasets.example import CocoAnnotations
from cascadekit.datasets.folders import tails
from cascadekit.datasets.labels import Coordinate, Entry, Labelled, bounds, composed, coordinate, parse_json, turned
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError

CategoryId = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]

XYXY = 0  # Detectron2's number for such a `bbox_mode`


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""
    coco_url: str | None = None  # all that LVIS gives
    width: float | str | None = None
    height: float | str | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: CategoryId | None = None
    bbox: list[Coordinate] | None = None
    bbox_mode: Any = None
    area: float | None = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    segmentation: Any = None
    attributes: Any = None  # CVAT's
    outline: Any = None  # the type of the segmentation that was dropped for its size


class _Category(msgspec.Struct):
    id: CategoryId
    name: str | int | None = None


class CocoFile(msgspec.Struct, dict=True):
    """A parsed file."""

    images: list[_Image]
    annotations: list[_Annotation] | None = None
    categories: list[_Category] | None = None
    info: Any = None

    @cached_property
    def class_names(self) -> dict[int, str]:
        """The names by category id. Reading the entries adds the ids that the file uses without listing them."""
        return {
            one.id: composed(str(one.id if one.name is None else one.name).strip()) for one in self.categories or ()
        }

    def names(self, file: Path) -> list[str]:
        """Return each image's file name as it is stated."""
        names = [image.file_name or "/".join((image.coco_url or "").split("/")[-2:]) for image in self.images]
        for image, name in zip(self.images, names, strict=True):
            if "\0" in name or not name.strip("./\\") or (":" in name and not tails(name)):
                raise InputError(f"{file}: the image {image.id!r} has no usable file_name")
        return names

    def entries(self, file: Path, paths: Sequence[Path], reading: Reading) -> list[Entry]:
        """Return the labels of each image, given the images' files."""
        rows: dict[str, list[tuple[list[float], _Annotation]]] = {str(image.id): [] for image in self.images}
        for index, annotation in enumerate(self.annotations or ()):
            box = _xywh(annotation, f"{file}: annotations[{index}]")
            if (own := rows.get(str(annotation.image_id))) is None:
                case = f"{file} ({annotation.image_id!r})"
                reading.note("annotations dropped because their image is not listed", case)
            elif box is None:
                reading.note("annotations dropped because they have no box, polygon or mask", file)
            else:
                own.append((box, annotation))
        images = zip(self.images, paths, strict=True)
        return [self._entry(image, path, rows[str(image.id)], file, reading) for image, path in images]

    def _entry(
        self, image: _Image, path: Path, rows: list[tuple[list[float], _Annotation]], file: Path, reading: Reading
    ) -> Entry:
        # Label Studio states the stored size. It scales rectangles by the size as shown, but polygons by that one.
        is_studio = isinstance(self.info, dict) and self.info.get("contributor") == "Label Studio"
        width, height = (coordinate(side or 0, f"{file}: the size of {path}") for side in (image.width, image.height))
        coco = CocoAnnotations(
            np.array([box for box, _ in rows], np.float64).reshape(-1, 4),
            np.array([box[2] * box[3] if row.area is None else row.area for box, row in rows], np.float64),
            np.array([bool(row.iscrowd) and _is_crowd(row, file, reading) for _, row in rows], bool),
            np.array([1 if row.category_id is None else row.category_id for _, row in rows], np.int64),
        )
        objects = []
        for ((x, y, w, h), row), is_crowd, category in zip(
            rows, coco.is_crowd, coco.category_ids.tolist(), strict=True
        ):
            if row.ignore and not row.iscrowd:
                reading.note("annotations that are ignored regions, not objects, by their `ignore` flag", file)
            name = self.class_names.get(category) or self.class_names.setdefault(category, str(category))
            is_ignored = bool(is_crowd if row.iscrowd else row.ignore)
            is_relative = is_studio and row.outline is list and min(width, height) >= 1
            objects.append(Labelled((x, y, x + w, y + h), name, False, False, is_ignored, is_relative))
        return Entry(image.id, path, objects, (width, height), coco, is_studio)


def parse(file: Path) -> CocoFile:
    """Read a COCO file."""

    def without_mask(entry: dict[str, Any]) -> dict[str, Any]:
        if isinstance(box := entry.get("bbox"), list) and any(box):  # masks are most of a large file's memory
            mask = entry.pop("segmentation", None)
            entry["outline"] = type(mask) if mask else None
        return entry

    return parse_json(file, CocoFile, "a COCO annotation file", without_mask)


def _is_crowd(annotation: _Annotation, file: Path, reading: Reading) -> bool:
    """CVAT flags every mask as a crowd. It gives each annotation `occluded`, and calls an unnamed split default."""
    attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    is_cvat = ("occluded" in attributes or file.stem == "instances_default") and annotation.outline is not list
    if reading.crowds is None and is_cvat:
        reading.note("masks that CVAT flagged as crowds, taken as objects (see --crowds)", file)
        return False
    if not reading.crowds and reading.needs_objects:
        reading.note("crowds, which are ignored regions and not objects (--crowds keep makes them objects)", file)
    return not reading.crowds


def _xywh(annotation: _Annotation, where: str) -> list[float] | None:
    box = annotation.bbox
    if box and len(box) != 4:
        raise InputError(f"{where} has a bbox of {len(box)} numbers, not 4")
    if box and (any(box) or not annotation.segmentation):
        attributes = annotation.attributes if isinstance(annotation.attributes, dict) else {}
        degrees = coordinate(attributes.get("rotation") or 0, f"{where}: its rotation") if attributes else 0
        if not degrees and annotation.bbox_mode != XYXY:
            return box
        x, y, third, fourth = box
        corners = (x, y, third, fourth) if annotation.bbox_mode == XYXY else (x, y, x + third, y + fourth)
        x1, y1, x2, y2 = corners if annotation.outline else turned(corners, degrees)
    elif len(points := outline_of(annotation.segmentation, where)) >= 4:
        x1, y1, x2, y2 = bounds(points)
    else:
        return None
    return [x1, y1, x2 - x1, y2 - y1]
