"""Finds a YOLO dataset's splits, and reads their labels."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from cascadekit.datasets.folders import Reader, below, files_in, folders_of, images_in, subfolder, subfolders, tails
from cascadekit.datasets.labels import LARGEST_LABEL_FILE, Entry, Labelled
from cascadekit.datasets.reading import Reading, listing
from cascadekit.datasets.splits import kind_of
from cascadekit.datasets.yolo.description import USUAL_NAMES, YAML, Description, description_at
from cascadekit.datasets.yolo.pairs import NAME_LISTS, Pairs, mirror_of
from cascadekit.datasets.yolo.rows import Row, box_of, look_like_poses, read_rows
from cascadekit.errors import InputError
from cascadekit.files import files_below, read_text


class Yolo(Reader):
    layout = "yolo"

    def is_marked(self) -> bool:
        """Look for `images` beside `labels`, at the top or in each split's folder, or for a file that describes it."""
        root = self.root
        if root.is_file():
            return root.suffix.lower() in YAML
        pairs = (subfolder(folder, "labels") for folder in (root, *subfolders(root)) if subfolder(folder, "images"))
        if any(labels and any(labels.rglob("*.txt")) for labels in pairs) or (root / "obj.names").is_file():
            return True
        return any(file.stem in USUAL_NAMES for file in files_in(root, *YAML)) and bool(self._places)

    def has_labels(self) -> bool:
        return self.root.is_dir() and any(self._pairs.labels.values())

    def splits(self) -> list[list[str]]:
        """A split is a key of data.yaml, a folder on the way to the images, or a list of them such as val.txt."""
        folders = {name for image in self._pairs.labels for name in self._folders(image)} - {"images"}
        return [list(self._declared), list(folders), list(self._pairs.lists)]

    def strays(self) -> list[Path]:
        if self.root.is_file() or self._places:
            return []
        labelled = {self._folders(image)[:1] for image, label in self._pairs.labels.items() if label}
        apart = (image for image in self._pairs.labels if self._folders(image)[:1] not in labelled)
        return [*self._pairs.outside, *(image for image in apart if not self._is_for_test(image))]

    def read(self, reading: Reading, splits: Sequence[str] | None) -> list[Entry]:
        """Read the images by name, or in their list's order."""
        pairs = self._pairs
        chosen = None if splits is None else [image for split in splits for image in self._images_of(split, reading)]
        labels = {image: pairs.labels[image] for image in (self._all_images(reading) if chosen is None else chosen)}
        orphans = pairs.orphans(chosen)
        if reading.needs_objects and labels and not any(labels.values()):
            some = f", such as {listing(orphans)}," if orphans else ""
            raise InputError(f"no label file in {pairs.base}{some} matches an image: images/a.jpg needs labels/a.txt")
        if orphans and reading.needs_objects and not reading.skip_missing:
            raise InputError(
                f"label files have no image of the same name ({len(orphans)}): {listing(orphans)}; "
                "rename or restore the images, or pass --skip-missing"
            )
        reading.note("label files left out because they have no image", *orphans)
        files = list(dict.fromkeys(filter(None, labels.values())))
        reading.label_files += [*files, *pairs.lists.values(), *filter(Path.is_file, self._places)]
        reading.label_files += [Path(self._description.file)] if self._description else []
        rows, names, ids = self._rows(files, reading), self._class_names(), pairs.ids()

        def objects(file: Path | None) -> list[Labelled]:
            numbered = ((int(row[0]), box_of(row)) for row in (rows[file] if file else ()))
            return [Labelled(box, names.get(number, str(number)), is_relative=True) for number, box in numbered]

        return [Entry(ids[image], image, objects(file), is_upright=True) for image, file in labels.items()]

    @cached_property
    def files(self) -> list[Path]:
        """A description that is named as the dataset may lie anywhere, so only what it points to is searched."""
        if self.root.is_dir():
            return files_below(self.root)
        folders = set(filter(Path.is_dir, self._places))
        for file in filter(Path.is_file, self._places):
            names = _lines(file).values() if file.suffix.lower() == ".txt" else [file.name]
            folders |= {path.parent for name in names if (path := _near_list(name, file))}
        folders |= set(filter(None, map(mirror_of, folders)))
        return sorted({path for folder in folders for path in files_below(folder)})

    @cached_property
    def _description(self) -> Description | None:
        return description_at(self.root)

    @cached_property
    def _declared(self) -> dict[str, dict[str, Path | None]]:
        """Where each entry of each split in data.yaml is, if anywhere."""
        if (described := self._description) is None:
            return {}
        return {
            split: {entry: described.place(entry, may_leave=self.root.is_file()) for entry in entries}
            for split, entries in described.splits.items()
        }

    @cached_property
    def _places(self) -> set[Path]:
        return {place for own in self._declared.values() for place in own.values() if place}

    @cached_property
    def _pairs(self) -> Pairs:
        is_apart = self.root.is_file() and self.files
        base = Path(os.path.commonpath({path.parent for path in self.files})) if is_apart else self.root
        return Pairs(self.files, base, self._places)

    def _folders(self, image: Path) -> tuple[str, ...]:
        return folders_of(image, self._pairs.base)

    def _is_for_test(self, image: Path) -> bool:
        return any(kind_of(name) in ("test", "test-dev") for name in self._folders(image))

    def _all_images(self, reading: Reading) -> list[Path]:
        labels = self._pairs.labels
        images_in(self.files, reading)
        reading.note("images left out because they are not in a folder `images`", *self._pairs.outside)
        images = list(labels)
        if self.root.is_file():
            found = [split for split, own in self._declared.items() if any(own.values())]
            reading.note("splits left out because they are not found", *sorted(set(self._declared) - set(found)))
            images = sorted({image for split in found or self._declared for image in self._images_of(split, reading)})
        labelled = {image.parent for image in images if labels[image]}
        if not reading.needs_objects or not labelled:
            return images
        secret = {image for image in images if image.parent not in labelled and self._is_for_test(image)}
        reading.note("images left out because their test split has no labels", *sorted(secret))
        return [image for image in images if image not in secret]

    def _images_of(self, split: str, reading: Reading) -> list[Path]:
        labels = self._pairs.labels
        if self._description is None or split not in self._declared:
            inside = [image for image in labels if split in self._folders(image)]
            return inside or self._listed(self._pairs.lists[split], reading)
        images, file = [], self._description.file
        for entry, place in self._declared[split].items():
            if place is None:
                hint = (
                    "" if self.root.is_file() else "; to follow paths out of its folder, name that file as the dataset"
                )
                raise InputError(f"{file}: the split {split!r} is at {entry!r:.200}, which is not found{hint}")
            for other in (name for own in self._declared.values() for name, at in own.items() if at == place):
                if tails(other)[:1] != tails(entry)[:1]:
                    raise InputError(f"{file}: {entry!r} and {other!r} cannot both be {place}: correct the paths")
            images += self._listed(place, reading) if place.suffix.lower() == ".txt" else below(labels, place)
        return images

    def _listed(self, file: Path, reading: Reading) -> list[Path]:
        labels, base = self._pairs.labels, self._pairs.base
        by_end = {image.parts[len(base.parts) :]: image for image in labels}
        images = []
        for number, name in _lines(file).items():
            ends, near = [*tails(name), *(("images", *end) for end in tails(name)[-1:])], _near_list(name, file)
            if image := near if near in labels else next(filter(None, map(by_end.get, ends)), None):
                images.append(image)
            elif reading.skip_missing:
                reading.note("listed images left out because they are missing", f"{file} ({name})")
            else:
                hint = "; --skip-missing leaves it out" if reading.needs_objects else ""
                raise InputError(f"{file}, line {number}: the image {name!r:.80} is not in {base}{hint}")
        return images

    def _rows(self, files: Sequence[Path], reading: Reading) -> dict[Path, list[Row]]:
        are_poses = reading.keypoints or bool(self._description and self._description.kpt_shape)
        rows: dict[Path, list[Row]] = {file: [] for file in files}
        for file in files:
            try:
                rows[file] = read_rows(file, reading, are_poses)
            except InputError as error:
                if reading.needs_objects:
                    raise
                reading.note("label files that cannot be read", error)
        long = [(file, row) for file in files for row in rows[file] if len(row) > 5]
        if long and self._description is None and reading.needs_objects:
            if look_like_poses([row for _, row in long]):
                raise InputError(
                    f"the rows of {long[0][0]} and the rest look like poses: pass --keypoints or, if they are "
                    "polygons, add a data.yaml with the classes' names"
                )
            reading.note("rows read as polygons (for poses, pass --keypoints)", *(file for file, _ in long))
        return rows

    def _class_names(self) -> dict[int, str]:
        names = self._description.names if self._description else []
        if not names and (files := [path for path in self.files if path.name.lower() in NAME_LISTS]):
            file = min(files, key=lambda path: len(path.parts))
            names = [line.strip() for line in read_text(file, LARGEST_LABEL_FILE).splitlines()]
        return dict(enumerate(names)) if isinstance(names, list) else names


def _lines(file: Path) -> dict[int, str]:
    lines = enumerate(read_text(file, LARGEST_LABEL_FILE).splitlines(), 1)
    return {number: line.strip().strip('"') for number, line in lines if line.strip()}


def _near_list(name: str, file: Path) -> Path | None:
    """Return the file that a list's line names, as it stands or by its end, seen from the list's folder."""
    stated = Path(os.path.normpath(file.parent / name.replace("\\", "/")))
    return next(filter(os.path.isfile, [stated, *(file.parent.joinpath(*end) for end in tails(name))]), None)
