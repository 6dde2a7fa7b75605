"""Formats with a file for each image and no scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from cascadekit.errors import InputError
from cascadekit.files import files_below, open_regular
from cascadekit.formats.conventions import Convention
from cascadekit.formats.pickle_reading import load_plain
from cascadekit.formats.records import Key, Results
from cascadekit.formats.table import Table


@dataclass(frozen=True)
class FilePerImage:
    """How the files end, and how each holds its boxes. Without `save`, the format is only read."""

    ending: str
    convention: Convention
    load: Callable[[Path], Any]
    save: Callable[[BinaryIO, np.ndarray], None] | None = None

    def write(self, results: Results, keys: Sequence[Key], folder: Path) -> None:
        """Fill an empty folder."""
        assert self.save is not None
        for key, record in zip(keys, results.records(), strict=True):
            with (folder / f"{key}{self.ending}").open("xb") as file:
                self.save(file, self.convention.from_xyxy(record.boxes))

    def read(self, folder: Path) -> Table:
        """Read the files at any depth."""
        table = Table(keyed_by="file")
        for path in files_below(folder):
            if path.name.endswith(self.ending):
                key = path.relative_to(folder).as_posix().removesuffix(self.ending)
                table.add(key, self.load(path), convention=self.convention)
        if not table.rows:
            raise InputError(f"it has no file that ends in {self.ending}")
        return table


def save_npy(file: BinaryIO, boxes: np.ndarray) -> None:
    """Write a float32 array."""
    np.save(file, boxes.astype(np.float32))


def load_npy(path: Path) -> Any:
    """Read a numeric array."""
    with open_regular(path) as file:
        try:
            return np.load(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path.name} is damaged, or is not an array of numbers") from error


def load_regions(path: Path) -> Any:
    """Read the rectangles of the `selectivesearch` package's regions, as SoCo stores them."""
    return [region["rect"] for region in load_plain(path)["regions"]]
