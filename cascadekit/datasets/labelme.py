"""labelme: one JSON file an image, beside it or in a folder of their own."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from cascadekit.datasets.folders import Reader, id_below, images_in, start_of, tails, unlabelled
from cascadekit.datasets.labels import UNNAMED, Box, Coordinate, Entry, Labelled, around, bounds, parse_json
from cascadekit.datasets.reading import Reading
from cascadekit.errors import InputError
from cascadekit.files import files_below

WITHOUT_AREA = ("point", "points", "line", "linestrip")
IGNORE, BACKGROUND = "__ignore__", "_background_"


class _Shape(msgspec.Struct):
    points: list[tuple[Coordinate, Coordinate]]
    label: str | int | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None  # X-AnyLabeling's


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: Coordinate | None = None
    image_height: Coordinate | None = None


def is_labelme(path: Path) -> bool:
    """Tell a labelme file by its first keys."""
    start = start_of(path)
    return b'"imageData"' in start or b'"imagePath"' in start or (b'"shapes"' in start and b'"points"' in start)


class Labelme(Reader):
    layout = "labelme"

    def is_marked(self) -> bool:
        return self.root.is_file() and self.root.suffix.lower() == ".json" and is_labelme(self.root)

    def has_labels(self) -> bool:
        return bool(self._labels)

    def splits(self) -> list[list[str]]:
        return [list({name for id in self._labels for name in id.split("/")[:-1]})]

    def read(self, reading: Reading, splits: Sequence[str] | None) -> list[Entry]:
        """Read the images by name. An id is the path of the JSON file, without its suffix."""

        def is_chosen(id: str) -> bool:
            return splits is None or not set(splits).isdisjoint(id.split("/")[:-1])

        folder = reading.images or self._folder
        images = images_in(self.files if folder == self.root else files_below(folder), reading)
        by_stem: dict[str, list[Path]] = {}
        for image in images:
            by_stem.setdefault(image.stem, []).append(image)
        taken = {file.with_suffix("") for file in self._labels.values()}
        entries = []
        for id, file in self._labels.items():
            if is_chosen(id):
                reading.label_files.append(file)
                content = parse_json(file, _File, "a labelme file")
                image = _image_of(file, content.image_path or "", by_stem, taken)
                size = content.image_width or 0, content.image_height or 0
                entries.append(Entry(id, image, _objects(content.shapes, file, reading), size))
        ids = {id_below(image, folder): image for image in images if self.root.is_dir()}
        return entries + unlabelled({id: ids[id] for id in filter(is_chosen, ids)}, entries, reading, "JSON")

    @property
    def _folder(self) -> Path:
        return self.root if self.root.is_dir() else self.root.parent

    @cached_property
    def _labels(self) -> dict[str, Path]:
        files = (path for path in self.files or [self.root] if path.suffix.lower() == ".json" and path.is_file())
        return {id_below(path, self._folder): path for path in files if is_labelme(path)}


def _image_of(file: Path, stated: str, by_stem: dict[str, list[Path]], taken: set[Path]) -> Path:
    """Pair by the JSON file's own name first, as labelme does. Among equals, the stated path or the folders decide."""
    ends = tails(stated.replace("\0", "")) or [(f"{file.stem}.jpg",)]

    def free(stem: str) -> list[Path]:
        """An image that has another JSON file beside it is that one's."""
        own = file.with_suffix("")
        return [path for path in by_stem.get(stem, ()) if (bare := path.with_suffix("")) == own or bare not in taken]

    found = free(file.stem) or free(Path(ends[-1][0]).stem) or [file.with_suffix(Path(ends[-1][0]).suffix or ".jpg")]

    def likeness(image: Path) -> tuple[bool, int, int]:
        same_end = max((len(end) for end in ends if image.parts[-len(end) :] == end), default=0)
        return image.parent == file.parent, same_end, len(set(image.parts) & set(file.parts))

    best, *others = sorted(found, key=likeness, reverse=True)
    if others and likeness(others[0]) == likeness(best):
        raise InputError(f"{file} may be for {best} or for {others[0]}: correct its imagePath")
    return best


def _objects(shapes: Sequence[_Shape], file: Path, reading: Reading) -> list[Labelled]:
    """Shapes with the same label and group are parts of one object."""
    objects: dict[object, Labelled] = {}
    for index, shape in enumerate(shapes):
        label = UNNAMED if shape.label is None else str(shape.label).strip() or UNNAMED
        if shape.shape_type in WITHOUT_AREA or len(shape.points) < 2 or label == BACKGROUND:
            reading.note("shapes dropped because they are points, lines or background", file)
            continue
        if label == IGNORE:
            reading.note(f"shapes that are ignored regions, not objects, by their label {IGNORE}", file)
        key, box, flags = index if shape.group_id is None else (label, shape.group_id), _box(shape), shape.flags or {}
        if key in objects:
            box = bounds([*box, *objects[key].box])
        difficult, truncated = bool(shape.difficult or flags.get("difficult")), bool(flags.get("truncated"))
        objects[key] = Labelled(box, label, difficult, truncated, label == IGNORE)
    return list(objects.values())


def _box(shape: _Shape) -> Box:
    if shape.shape_type == "circle":
        diameter = 2 * math.dist(*shape.points[:2])
        return around(*shape.points[0], diameter, diameter)
    x1, y1, x2, y2 = bounds([value for point in shape.points for value in point])
    return (x1, y1, x2 + 1, y2 + 1) if shape.shape_type == "mask" else (x1, y1, x2, y2)  # a mask's last pixel is in it
