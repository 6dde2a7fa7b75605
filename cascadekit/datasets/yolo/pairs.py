"""Pairs a YOLO dataset's images with their label files."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from cascadekit.datasets.folders import below, folders_of, id_below, images_in, is_derived, subfolder
from cascadekit.datasets.labels import composed
from cascadekit.datasets.yolo.rows import has_rows

NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")

Folders = tuple[str, ...]


class Pairs:
    """The files below a folder, sorted into the dataset's parts.

    Attributes:
        labels: Each image of the dataset, with its label file if it has one.
        outside: The other images. Where there is a folder `images`, they are those that are neither in such a one,
            nor in a declared place, nor in a folder with labels.
        lists: The other text files at the top, by their stems. They may list a split's images.
    """

    def __init__(self, files: Sequence[Path], base: Path, declared: Collection[Path]) -> None:
        self.base = base
        texts = (path for path in files if path.suffix.lower() == ".txt" and path.name.lower() not in NAME_LISTS)
        self._texts = {(folders_of(path, base), composed(path.stem)): path for path in texts}
        found = {image: self._label_of(image) for image in images_in(files)}
        usual = {image for image in found if "images" in folders_of(image, base)}
        usual.update(*(below(found, place) for place in declared))
        beside = {image.parent for image, text in found.items() if text and text.parent == image.parent}
        self.labels = {image: found[image] for image in found if image in usual or image.parent in beside or not usual}
        self.outside = [image for image in found if image not in self.labels and not is_derived(image, base)]
        self._used = set(self.labels.values())
        self.lists = {
            stem: path
            for (folders, stem), path in self._texts.items()
            if not (folders or path in self._used or stem.lower().startswith("readme") or has_rows(path))
        }

    def ids(self) -> dict[Path, str]:
        """Return each image's stem or, if stems repeat, its path below the dataset."""
        if len({image.stem for image in self.labels}) == len(self.labels):
            return {image: image.stem for image in self.labels}
        ids = {image: id_below(image, self.base) for image in self.labels}
        counts = Counter(ids.values())
        return {image: id + image.suffix * (counts[id] > 1) for image, id in ids.items()}

    def orphans(self, images: Sequence[Path] | None) -> list[Path]:
        """Return the label files without an image: all of them, or those among these images' labels."""
        own = {folders_of(image, self.base) for image in (self.labels if images is None else images)}
        near = {place for folders in own for place in _places(folders)}

        def is_concerned(folders: Folders) -> bool:
            if folders in near or "labels" not in folders:
                return folders in near
            depths = range(folders.index("labels") + 2, len(folders))
            return images is None or any(folders[:depth] in near for depth in depths)

        unused = (
            path for (folders, _), path in self._texts.items() if path not in self._used and is_concerned(folders)
        )
        return list(filter(has_rows, unused))

    def _label_of(self, image: Path) -> Path | None:
        places = _places(folders_of(image, self.base))
        keys = ((place, composed(name)) for name in (image.stem, image.name) for place in places)
        return next(filter(None, map(self._texts.get, keys)), None)


def mirror_of(folder: Path) -> Path | None:
    """Return the folder of labels that mirrors one of images, if it exists."""
    images = next((above for above in (folder, *folder.parents) if above.name.lower() == "images"), None)
    labels = images and subfolder(images.parent, "labels")
    return mirror if images and labels and (mirror := labels / folder.relative_to(images)).is_dir() else None


def _places(folders: Folders) -> list[Folders]:
    """Return the folders in which an image's label file may be, given the image's."""
    last = max((index for index, name in enumerate(folders) if name == "images"), default=None)
    mirrored = tuple("labels" if index == last else name for index, name in enumerate(folders))
    return [mirrored, folders, ("labels", *folders)]
