"""YOLO: one text file an image, in a `labels` folder that mirrors `images`, or beside the image."""

from pathlib import Path, PureWindowsPath

import msgspec

from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.reading import (
    LARGEST_LABEL_FILE,
    Box,
    Labelled,
    Reading,
    bounds,
    coordinate,
    id_below,
    subfolder,
    subfolders,
)
from cascadekit.errors import InputError
from cascadekit.files import files_below, read_bytes, read_text
from cascadekit.images.files import images_below

NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")
# Boxes often overhang the image a little. Values beyond this are pixels that were never divided by the size.
LARGEST_FRACTION = 2


class _Description(msgspec.Struct):
    """What is used of an Ultralytics data.yaml. Its paths are not: they are mostly of another machine."""

    names: list[str] | dict[int, str] = []
    kpt_shape: list[int] = []


def has_layout(root: Path) -> bool:
    """Look for `images` beside `labels`, at the top or in each split's folder, or for Darknet's files."""
    pairs = (subfolder(folder, "labels") for folder in (root, *subfolders(root)) if subfolder(folder, "images"))
    return any(labels and any(labels.rglob("*.txt")) for labels in pairs) or (root / "obj.names").is_file()


def has_labels_beside(root: Path) -> bool:
    """Look for text files named after images, as LabelImg saves them."""
    return root.is_dir() and any(_label_files(root, images_below(root)).values())


def read(reading: Reading) -> Dataset:
    """Read the images by name. An image's id is its stem or, if stems repeat, its path below the dataset."""
    root = reading.root
    images = images_below(root)
    images = [image for image in images if "images" in _folders(image, root)] or images
    has_unique_stems = len({image.stem for image in images}) == len(images)
    labels = _label_files(root, images if reading.split is None else _split_images(reading, images))
    if reading.needs_objects and not any(labels.values()):
        raise InputError(f"no label file in {root} matches an image: images/a.jpg needs labels/a.txt")
    reading.label_files += filter(None, labels.values())
    description = _description(root)
    names = dict(enumerate(description.names)) if isinstance(description.names, list) else description.names
    examples = []
    for image, label_file in labels.items():
        frame = reading.frame(image)
        width, height = frame.size
        rows = _rows(label_file, reading, bool(description.kpt_shape)) if label_file else []
        objects = [
            Labelled((x1 * width, y1 * height, x2 * width, y2 * height), names.get(number, str(number)))
            for number, (x1, y1, x2, y2) in rows
        ]
        id = image.stem if has_unique_stems else id_below(image, root)
        examples.append(reading.example(id, image, frame, objects))
    return reading.dataset("yolo", examples)


def _folders(path: Path, root: Path) -> list[str]:
    return [part.lower() for part in path.parts[len(root.parts) : -1]]


def _label_files(root: Path, images: list[Path]) -> dict[Path, Path | None]:
    texts = {
        (*_folders(path, root), path.stem): path
        for path in files_below(root)
        if path.suffix.lower() == ".txt" and path.name not in NAME_LISTS
    }
    found = {}
    for image in images:
        folders = _folders(image, root)
        last = max((index for index, name in enumerate(folders) if name == "images"), default=None)
        mirrored = ["labels" if index == last else name for index, name in enumerate(folders or [""])]
        places = (mirrored, folders, ["labels", *folders])
        found[image] = next(filter(None, (texts.get((*place, image.stem)) for place in places)), None)
    return found


def _split_images(reading: Reading, images: list[Path]) -> list[Path]:
    """A split is a folder on the way to the images, or a list of them such as val.txt."""
    root = reading.root
    stems = {image.stem for image in images}
    lists = {path.stem: path for path in root.glob("*.txt") if path.name not in NAME_LISTS and path.stem not in stems}
    folders = {name for image in images for name in _folders(image, root)} - {"images"}
    split = reading.chosen_split([*folders, *lists])
    if split in folders:
        return [image for image in images if split in _folders(image, root)]
    by_tail = {image.relative_to(root).parts: image for image in images}
    chosen = []
    for number, line in enumerate(read_text(lists[split], LARGEST_LABEL_FILE).splitlines(), 1):
        if parts := PureWindowsPath(line.strip()).parts:
            tails = [parts[start:] for start in range(len(parts))] + [("images", parts[-1])]
            image = next(filter(None, map(by_tail.get, tails)), None)
            if image is None:
                raise InputError(f"{lists[split]}, line {number}: the image {line.strip()!r:.80} is not in {root}")
            chosen.append(image)
    return chosen


def _description(root: Path) -> _Description:
    import yaml

    for path in sorted([*root.glob("[!.]*.yaml"), *root.glob("[!.]*.yml")]):
        try:
            # This loader leaves every value as text, so a class called "no" or "007" keeps its name.
            content = yaml.load(read_bytes(path, LARGEST_LABEL_FILE), yaml.BaseLoader)
            if isinstance(content, dict) and "names" in content:
                return msgspec.convert(content, _Description, strict=False)
        except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
            raise InputError(f"{path} is not a usable dataset description: {' '.join(str(error).split())}") from error
    for path in sorted(files_below(root), key=lambda path: len(path.parts)):
        if path.name in NAME_LISTS:
            return _Description([line.strip() for line in read_text(path, LARGEST_LABEL_FILE).splitlines()])
    return _Description()


def _rows(path: Path, reading: Reading, has_keypoints: bool) -> list[tuple[int, Box]]:
    """Return each row's class and its box in fractions of the image."""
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
        if len(values) <= 5 or has_keypoints or reading.keypoints:
            x, y, width, height = values = values[:4]
            box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        elif len(values) % 2:
            raise InputError(f"{where}: {len(values)} values are no polygon; for poses, pass --keypoints")
        else:
            reading.note("rows read as polygons (for poses, pass --keypoints)", path)
            box = bounds(values)
        if max(map(abs, values)) >= LARGEST_FRACTION:
            raise InputError(f"{where}: values must be fractions of the image's size; for poses, pass --keypoints")
        rows.append((int(number), box))
    distinct = list(dict.fromkeys(rows))
    for _ in range(len(rows) - len(distinct)):
        reading.note("repeated rows dropped", path)
    return distinct
