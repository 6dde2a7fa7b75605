"""What the dataset writers share: the images' copies and names, and the words that mark the labels as a model's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NoReturn

from cascadekit.errors import InputError
from cascadekit.files import fitted, printable
from cascadekit.formats.records import Key, Name, Record, Results, Run

CLASS = "object"
Labelled = Iterator[tuple[str, Record]]  # each image's file name in the dataset, with its objects


@dataclass(frozen=True)
class DatasetFolder:
    """The subfolder for the images, and the function that writes the labels beside it."""

    images: str
    write_labels: Callable[[Labelled, Run, Path], None]

    def write(self, results: Results, keys: Sequence[Key], folder: Path) -> None:
        """Fill an empty folder. A failed image is left out, or it would count as one without objects."""
        copy = results.copy_image
        assert copy is not None
        (images := folder / self.images).mkdir()
        pairs = zip(_stems(results.names), results.records(), strict=True)
        labelled = ((copy(one.entry, images, stem), one) for stem, one in pairs if one.entry.failure is None)
        self.write_labels(labelled, results.run, folder)

    def read(self, folder: Path) -> NoReturn:
        """Refuse: a dataset has its own reader."""
        raise InputError("it is a dataset, not a proposals file")


def origin(run: Run) -> str:
    """Return one line that says where the labels come from."""
    model = _plain(run.model) or run.settings.model_sha256[:12]
    return f"model-labelled by cascadekit {run.settings.cascadekit} with the model {model}"


def _stems(names: Sequence[Name]) -> list[str]:
    """Loaders expect one flat folder. Files that share a stem take their ids, and failing that a number."""
    stems = [_plain(PurePosixPath(name.file).stem) for name in names]
    stems = [
        _plain(str(name.id)) if twin else stem for name, stem, twin in zip(names, stems, _twins(stems), strict=True)
    ]
    return [f"{stems[at]}~{at}" if twin else stems[at] for at, twin in enumerate(_twins(stems))]


def _twins(stems: list[str]) -> list[bool]:
    """Flag the names that some file system takes for the same."""
    folded = [unicodedata.normalize("NFC", stem).casefold() for stem in stems]
    counts = Counter(folded)
    return [counts[stem] > 1 for stem in folded]


def _plain(name: str) -> str:
    """Keep what a file name, a line of a list and XML can all hold."""
    text = "".join(character if character.isprintable() else "_" for character in printable(name))
    return fitted(re.sub(r'[/\\:*?"<>|]|^[ .#]| $', "_", text))
