"""A sequence of annotated images."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import overload

import numpy as np

from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError


@dataclass(frozen=True, eq=False)
class Dataset(Sequence[Example]):
    """Examples in the dataset's own order. A slice is a dataset too.

    Attributes:
        examples: The images with their objects.
        layout: "voc", "coco" or "yolo".
        path: Where it was read from.
        split: The part that was read, if not all.
        categories: A COCO file's class names by category id.
        notes: What was mended or could not be checked, a line for each kind of fault.
        label_files: The files that the labels were read from.
    """

    examples: tuple[Example, ...] = field(repr=False)
    layout: str
    path: Path
    split: str | None = None
    categories: Mapping[int, str] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()
    label_files: tuple[Path, ...] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Example | Dataset":
        return replace(self, examples=self.examples[index]) if isinstance(index, slice) else self.examples[index]

    @property
    def classes(self) -> list[str]:
        """The names of the classes that have an object, sorted."""
        return sorted({label for example in self for label in example.labels})

    def filtered(
        self, *, difficult: bool = True, truncated: bool = True, classes: Collection[str] | None = None
    ) -> "Dataset":
        """Return the same images without difficult or truncated objects, or with those of some classes only."""
        if difficult and truncated and classes is None:
            return self
        known = {*self.classes, *self.categories.values()}
        wanted = known if classes is None else {classes} if isinstance(classes, str) else set(classes)
        if unknown := sorted(wanted - known):
            raise ConfigError(f"the dataset has no class {unknown[0]!r}; known: {', '.join(sorted(known))}")
        category_ids = [number for number, name in self.categories.items() if name in wanted]

        def keep(example: Example) -> Example:
            kept = [
                label in wanted and (difficult or not is_difficult) and (truncated or not is_truncated)
                for label, is_difficult, is_truncated in zip(
                    example.labels, example.difficult, example.truncated, strict=True
                )
            ]
            return replace(
                example,
                boxes=example.boxes[np.array(kept, bool)],
                labels=tuple(compress(example.labels, kept)),
                difficult=tuple(compress(example.difficult, kept)),
                truncated=tuple(compress(example.truncated, kept)),
                coco=example.coco and example.coco.take(np.isin(example.coco.category_ids, category_ids)),
            )

        return replace(self, examples=tuple(map(keep, self)))
