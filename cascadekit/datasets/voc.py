"""PASCAL VOC: one XML file an image, in an `Annotations` folder or beside the image."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.example import Example
from cascadekit.datasets.reading import (
    LARGEST_LABEL_FILE,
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

Element = Any

SIDES = ("xmin", "ymin", "xmax", "ymax")
FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "1": True, "true": True, "yes": True}
UNNAMED = "object"


def has_layout(root: Path) -> bool:
    """Look for a folder of XML files, or for the official folders."""
    annotations = subfolder(root, "annotations")
    has_xml = annotations is not None and any(annotations.rglob("*.[xX][mM][lL]"))
    return has_xml or all(subfolder(root, name) for name in ("jpegimages", "imagesets"))


def has_labels_beside(root: Path) -> bool:
    """Look for XML files anywhere, as LabelImg and Roboflow save them among the images."""
    return root.is_dir() and bool(_xml_below(root))


def read(reading: Reading) -> Dataset:
    """Read the images of a split in its list's order, or else all of them by name."""
    root = reading.root
    if inner := [folder for folder in subfolders(root) if has_layout(folder) and not has_layout(root)]:
        if len(inner) > 1:
            raise InputError(f"{root} holds several datasets; name one: {', '.join(map(str, inner))}")
        root = inner[0]
    label_folder = subfolder(root, "annotations", "labels") or root
    image_folder = subfolder(root, "jpegimages", "images") or root
    labels = {id_below(path, label_folder): path for path in _xml_below(label_folder)}
    images: dict[str, list[Path]] = {}
    for path in images_below(image_folder):
        images.setdefault(id_below(path, image_folder), []).append(path)

    ids = sorted({*labels, *images}) if reading.split is None else _split_ids(reading, root, {*labels, *images})
    reading.label_files += labels.values()
    examples = {}
    for id in filter(labels.__contains__, ids):
        if (annotation := _parse(labels[id])).tag != "annotation":
            reading.note("XML files skipped because they are not VOC annotations", labels[id])
            continue
        image = _image_of(id, annotation, images, reading) or image_folder / f"{id}.jpg"
        examples[id] = _example(id, image, annotation, labels[id], reading)
    used = {example.path for example in examples.values()}
    for id in ids:
        if id not in examples and id in images and images[id][0] not in used:
            if reading.needs_objects:
                reading.note("images left out because they have no XML file", images[id][0])
            else:
                examples[id] = reading.example(id, images[id][0], reading.frame(images[id][0]), [])
    return reading.dataset("voc", [examples[id] for id in ids if id in examples])


def _xml_below(folder: Path) -> list[Path]:
    return [path for path in files_below(folder) if path.suffix.lower() == ".xml"]


def _split_ids(reading: Reading, root: Path, known: set[str]) -> list[str]:
    """A split is a list in ImageSets/Main, or a subfolder."""
    sets = subfolder(root, "imagesets")
    lists = {path.stem: path for path in (subfolder(sets, "main") or sets).glob("*.txt")} if sets else {}
    split = reading.chosen_split([*lists, *(id.partition("/")[0] for id in known if "/" in id)])
    if split not in lists:
        return sorted(id for id in known if id.startswith(f"{split}/"))
    ids = []
    for number, line in enumerate(read_text(lists[split], LARGEST_LABEL_FILE).splitlines(), 1):
        name = line.strip().replace("\\", "/")
        # In a class's own list, a second column says whether the image has that class: -1 is no.
        if name not in known and (columns := re.fullmatch(r"(.*\S)\s+(-1|0|1)", name)):
            name = "" if columns[2] == "-1" else columns[1]
        if name:
            id = next((id for id in (name, name.rpartition(".")[0], PureWindowsPath(name).stem) if id in known), None)
            if id is None:
                raise InputError(f"{lists[split]}, line {number}: {name!r:.80} has neither an image nor an XML file")
            ids.append(id)
    return list(dict.fromkeys(ids))


def _parse(path: Path) -> Element:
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
    return annotation


def _image_of(id: str, annotation: Element, images: dict[str, list[Path]], reading: Reading) -> Path | None:
    """Pair by the XML file's own name first: the name inside is often stale."""
    stated = PureWindowsPath(_text(annotation, "filename"))
    folder = id[: id.rfind("/") + 1]
    candidates = images.get(id) or images.get(folder + stated.stem) or images.get(folder + stated.name) or []
    named = [path for path in candidates if path.name == stated.name]
    if len(candidates) > 1 and not named:
        reading.note("images taken from among several of the same name", candidates[0])
    return next(iter(named or candidates), None)


def _example(id: str, image: Path, annotation: Element, path: Path, reading: Reading) -> Example:
    objects = []
    for element in annotation.iterchildren("object"):
        where = f"{path}, line {element.sourceline}:"
        flags = [_flag(element, name, where) for name in ("difficult", "truncated")]
        outlines = _outlines(element, where)
        if not outlines:
            reading.note("objects dropped because they have no box", path)
        for x1, y1, x2, y2 in map(bounds, outlines):
            if reading.origin and min(x1, y1) == 0:
                reading.note("boxes that start at 0, though VOC counts from 1 (see --origin)", path)
            # A tool that saves a click without a drag writes equal sides.
            box = (x1, y1, x1, y1) if x1 == x2 or y1 == y2 else (x1 - reading.origin, y1 - reading.origin, x2, y2)
            objects.append(Labelled(box, _text(element, "name") or UNNAMED, *flags))
    width, height = (coordinate(_text(annotation, f"size/{n}") or 0, f"{path}: {n}") for n in ("width", "height"))
    return reading.example(id, image, reading.frame(image, (width, height)), objects)


def _outlines(element: Element, where: str) -> list[list[float]]:
    """Return x, y, x, y, ... for each box or, failing that, polygon. Parts have boxes too, one level down."""
    boxes = element.iterchildren("bndbox")
    outlines = [[coordinate(box.findtext(side), f"{where} {side}") for side in SIDES] for box in boxes]
    for polygon in () if outlines else element.iterchildren("polygon"):
        xs, ys = (
            [coordinate(node.text, f"{where} {node.tag}") for node in polygon.iter() if re.fullmatch(tag, node.tag)]
            for tag in (r"x\d*", r"y\d*")
        )
        if xs and ys:
            outlines.append([min(xs), min(ys), max(xs), max(ys)])
    return outlines


def _flag(element: Element, name: str, where: str) -> bool:
    text = _text(element, name).lower().removesuffix(".0")
    if text not in FLAGS:
        raise InputError(f"{where} {name} is {text!r:.40}, not 0 or 1")
    return FLAGS[text]


def _text(element: Element, name: str) -> str:
    return str(element.findtext(name) or "").strip()
