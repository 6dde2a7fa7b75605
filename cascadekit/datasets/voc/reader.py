"""Finds a VOC dataset's label files, splits and images."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from cascadekit.datasets.folders import (
    IMAGE_FOLDERS,
    Reader,
    below,
    files_in,
    id_below,
    images_in,
    is_derived,
    spellings,
    start_of,
    subfolder,
    subfolders,
    unlabelled,
)
from cascadekit.datasets.labels import LARGEST_LABEL_FILE, Entry
from cascadekit.datasets.reading import Reading
from cascadekit.datasets.voc.file import entry_of, parse, text
from cascadekit.errors import InputError
from cascadekit.files import read_text


class Voc(Reader):
    layout = "voc"

    def is_marked(self) -> bool:
        return _has_layout(self.root)

    def has_labels(self) -> bool:
        return any(b"annotation" in start_of(path).lower() for path in self.files if path.suffix.lower() == ".xml")

    def splits(self) -> list[list[str]]:
        folders = {id.partition("/")[0] for id in (*self._labels, *self._images) if "/" in id}
        return [list(self._lists), list(folders)]

    def strays(self) -> list[Path]:
        return [] if self._lists else self._outside()

    def read(self, reading: Reading, splits: Sequence[str] | None) -> list[Entry]:
        """Read the images of a split in its list's order, or else all of them by name."""
        known = {*self._labels, *self._images}
        ids = sorted(known) if splits is None else [id for split in splits for id in self._ids(split, known)]
        reading.label_files += [*self._labels.values(), *self._lists.values()]
        entries = []
        for id in dict.fromkeys(filter(self._labels.__contains__, ids)):
            if (annotation := parse(path := self._labels[id], reading)) is not None:
                image = self._image_of(id, text(annotation, "filename"), reading)
                entries.append(entry_of(id, image, annotation, path, reading))
        entries += unlabelled({id: self._images[id][0] for id in ids if id in self._images}, entries, reading, "XML")
        if splits is None:
            images_in(self.files, reading)
            reading.note(f"images left out because they are not in {self._image_folder}", *self._outside())
        order = {id: index for index, id in enumerate(dict.fromkeys(ids))}
        return sorted(entries, key=lambda entry: order[str(entry.id)])

    @cached_property
    def _base(self) -> Path:
        """The folder that has the layout, such as VOC2007 in VOCdevkit."""
        inner = [] if _has_layout(self.root) else [folder for folder in subfolders(self.root) if _has_layout(folder)]
        if len(inner) > 1:
            raise InputError(f"{self.root} holds several datasets; name one: {', '.join(map(str, inner))}")
        return inner[0] if inner else self.root

    @cached_property
    def _labels(self) -> dict[str, Path]:
        folder = subfolder(self._base, "annotations", "labels") or self._base
        return {id_below(path, folder): path for path in below(self.files, folder) if path.suffix.lower() == ".xml"}

    @cached_property
    def _image_folder(self) -> Path:
        is_apart = subfolder(self._base, "annotations", "labels", "imagesets") is not None
        return (subfolder(self._base, *IMAGE_FOLDERS) if is_apart else None) or self._base

    @cached_property
    def _images(self) -> dict[str, list[Path]]:
        images: dict[str, list[Path]] = {}
        for path in images_in(below(self.files, self._image_folder)):
            images.setdefault(id_below(path, self._image_folder), []).append(path)
        return images

    @cached_property
    def _unclaimed(self) -> dict[str, list[Path]]:
        """The images without an XML file of their own: by id, and by stem where that is unique."""
        free = {id: paths for id, paths in self._images.items() if id not in self._labels}
        counts = Counter(id.rpartition("/")[2] for id in self._images)
        return {f"*/{stem}": free[id] for id in free if counts[stem := id.rpartition("/")[2]] == 1} | free

    @cached_property
    def _lists(self) -> dict[str, Path]:
        sets = subfolder(self._base, "imagesets")
        return {path.stem: path for path in files_in(subfolder(sets, "main") or sets, ".txt")} if sets else {}

    def _outside(self) -> list[Path]:
        inside = set(below(self.files, self._image_folder))
        return [path for path in images_in(self.files) if path not in inside and not is_derived(path, self.root)]

    def _ids(self, split: str, known: set[str]) -> list[str]:
        """A split is a list in ImageSets/Main, or a subfolder."""
        if split not in self._lists:
            return sorted(id for id in known if id.startswith(f"{split}/"))
        ids, file = [], self._lists[split]
        for number, line in enumerate(read_text(file, LARGEST_LABEL_FILE).splitlines(), 1):
            name = line.strip().replace("\\", "/")
            # In a class's own list, a second column says whether the image has that class: -1 is no.
            if name not in known and (columns := re.fullmatch(r"(.*\S)\s+(-1|0|1)", name)):
                name = "" if columns[2] == "-1" else columns[1]
            if name:
                guesses = (*spellings(name), name.strip('"'), name.rpartition(".")[0], PureWindowsPath(name).stem)
                if (id := next(filter(known.__contains__, guesses), None)) is None:
                    raise InputError(f"{file}, line {number}: {name!r:.80} has neither an image nor an XML file")
                ids.append(id)
        return ids

    def _image_of(self, id: str, filename: str, reading: Reading) -> Path:
        """Pair by the XML file's own name first: the name inside is often stale."""
        stated, (folder, slash, stem) = PureWindowsPath(filename), id.rpartition("/")
        others = (folder + slash + stated.stem, folder + slash + stated.name, f"*/{stem}", f"*/{Path(stem).stem}")
        found = self._images.get(id) or next(filter(None, map(self._unclaimed.get, others)), [])
        found = [path for path in found if path.name == stated.name] or found
        if len(found) > 1 and reading.needs_objects:
            raise InputError(f"{self._labels[id]} may be for {found[0]} or for {found[1]}: correct its filename")
        return found[0] if found else self._image_folder / f"{id}.jpg"


def _has_layout(root: Path) -> bool:
    """Look for a folder of XML files, or for the official folders."""
    annotations = subfolder(root, "annotations")
    has_xml = annotations is not None and any(annotations.rglob("*.[xX][mM][lL]"))
    return has_xml or all(subfolder(root, name) for name in ("jpegimages", "imagesets"))
