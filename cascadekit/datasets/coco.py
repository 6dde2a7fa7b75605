"""COCO: one JSON file for a split, with its images in a folder nearby."""

import json
import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np

from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.example import CocoAnnotations, Example
from cascadekit.datasets.reading import (
    LARGEST_COORDINATE,
    Labelled,
    Reading,
    bounds,
    coordinate,
    subfolder,
    subfolders,
)
from cascadekit.errors import InputError
from cascadekit.files import open_regular, read_bytes

CategoryId = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
Coordinate = Annotated[float, msgspec.Meta(gt=-LARGEST_COORDINATE, lt=LARGEST_COORDINATE)]

PEEK = 2**20
SAMPLED_IMAGES = 20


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
    area: float | None = None
    iscrowd: bool | float | None = None
    segmentation: Any = None


class _Category(msgspec.Struct):
    id: CategoryId
    name: str | int | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] | None = None
    categories: list[_Category] | None = None


def has_layout(root: Path) -> bool:
    """Look for a JSON file, or a folder with COCO files."""
    return root.suffix.lower() == ".json" if root.is_file() else bool(_files(root))


def read(reading: Reading) -> Dataset:
    """Read the images in the file's order."""
    files = [reading.root] if reading.root.is_file() else _files(reading.root)
    if reading.split is not None:
        split = reading.chosen_split(name for file in files for name in _split_names(file))
        files = [file for file in files if split in _split_names(file)]
    reading.label_files += files
    examples: list[Example] = []
    categories: dict[int, str] = {}
    for file in files:
        content = _parse(file)
        names = {
            entry.id: str(entry.id if entry.name is None else entry.name).strip() for entry in content.categories or ()
        }
        examples += _examples(file, content, names, reading)
        categories |= names
    return reading.dataset("coco", examples, categories)


def _files(root: Path) -> list[Path]:
    """Return the COCO files in a folder, in its `annotations`, or as Roboflow puts them in a folder a split."""
    annotations = subfolder(root, "annotations")
    found = [*root.glob("*.json"), *(annotations.glob("*.json") if annotations else ())]
    found += [path for folder in subfolders(root) for path in folder.glob("_annotations.coco.json")]
    files = sorted(
        path for path in found if not path.name.startswith(".") and path.is_file() and _looks_like_coco(path)
    )
    return [path for path in files if path.name.startswith("instances")] or files  # not captions or keypoints


def _looks_like_coco(path: Path) -> bool:
    """Tell annotations from results and settings by the keys near the start, without parsing a large file."""
    with open_regular(path) as file:
        start = file.read(PEEK).replace(b"\0", b"")
    return (b'"images"' in start and (b'"file_name"' in start or b'"coco_url"' in start)) or (
        b'"annotations"' in start and b'"image_id"' in start
    )


def _split_names(file: Path) -> list[str]:
    """The file instances_val2017.json answers to val2017 and to val."""
    name = file.parent.name if file.name.startswith("_annotations") else file.stem.rpartition("_")[2]
    return [name, name.rstrip("0123456789") or name]


def _parse(file: Path) -> _File:
    def without_mask(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("bbox"):  # masks are most of a large file's memory
            entry.pop("segmentation", None)
        return entry

    content = read_bytes(file)
    try:
        return msgspec.convert(json.loads(content, object_hook=without_mask), _File, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is not a COCO annotation file: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}") from error


def _examples(file: Path, content: _File, names: dict[int, str], reading: Reading) -> list[Example]:
    rows: dict[str, list[tuple[list[float], _Annotation]]] = {str(image.id): [] for image in content.images}
    for index, annotation in enumerate(content.annotations or ()):
        box = _xywh(annotation, f"{file}: annotations[{index}]")
        if str(annotation.image_id) not in rows:
            reading.note("annotations dropped because their image is not listed", f"{file} ({annotation.image_id!r})")
        elif box is None:
            reading.note("annotations dropped because they have neither a box nor a polygon", file)
        else:
            rows[str(annotation.image_id)].append((box, annotation))
    files = [_relative_name(image, file) for image in content.images]
    folder = reading.images or _image_folder(file, files)
    examples = []
    for image, name in zip(content.images, files, strict=True):
        path, own = _locate(folder, name), rows[str(image.id)]
        coco = CocoAnnotations(
            np.array([box for box, _ in own], np.float64).reshape(-1, 4),
            np.array([box[2] * box[3] if row.area is None else row.area for box, row in own], np.float64),
            np.array([bool(row.iscrowd) for _, row in own], bool),
            np.array([1 if row.category_id is None else row.category_id for _, row in own], np.int64),
        )
        objects = [
            Labelled((x, y, x + width, y + height), names.setdefault(category, str(category)))
            for ((x, y, width, height), row), category in zip(own, coco.category_ids.tolist(), strict=True)
            if not row.iscrowd
        ]
        width, height = (coordinate(side or 0, f"{file}: the size of {name}") for side in (image.width, image.height))
        examples.append(reading.example(image.id, path, reading.frame(path, (width, height)), objects, coco))
    return examples


def _xywh(annotation: _Annotation, where: str) -> list[float] | None:
    if annotation.bbox:
        if len(annotation.bbox) != 4:
            raise InputError(f"{where} has a bbox of {len(annotation.bbox)} numbers, not 4")
        return annotation.bbox
    polygons = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    try:
        parts = msgspec.convert(polygons, list[list[Coordinate] | Coordinate], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{where} has no bbox, and its polygon is unusable: {error}") from error
    points = [value for part in parts for value in (part if isinstance(part, list) else [part])]
    if len(points) < 4:
        return None
    x1, y1, x2, y2 = bounds(points)
    return [x1, y1, x2 - x1, y2 - y1]


def _relative_name(image: _Image, file: Path) -> Path:
    """Return a name that cannot leave the images' folder. Some tools write the labeller's own absolute paths."""
    name = PureWindowsPath(image.file_name or "/".join((image.coco_url or "").split("/")[-2:]))
    parts = [part for part in name.parts[bool(name.anchor) :] if part != ".."]
    if not parts or "\0" in str(name):
        raise InputError(f"{file}: the image {image.id!r} has no usable file_name")
    return Path(*parts)


def _locate(folder: Path, name: Path) -> Path:
    """Return the longest tail of a name that exists in the folder."""
    tails = (folder.joinpath(*name.parts[start:]) for start in range(len(name.parts)))
    return next(filter(os.path.isfile, tails), folder / name)


def _image_folder(file: Path, names: Sequence[Path]) -> Path:
    """Return the usual place that has most of the first few images."""
    bases = [file.parent]
    if file.absolute().parent.name.lower() == "annotations":
        bases.append(Path(os.path.normpath(file.parent / "..")))
    inner = [Path(folder, split) for split in (_split_names(file)[0], "") for folder in ("images", "")]
    folders = [base / folder for base in bases for folder in (*inner, Path("data"), Path("JPEGImages"))]
    first = names[:SAMPLED_IMAGES]
    return max(folders, key=lambda folder: sum(os.path.isfile(_locate(folder, name)) for name in first))  # noqa: PTH113
