"""A sequence of annotated images."""

from collections import Counter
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
        layout: "voc", "coco", "yolo" or "labelme".
        path: Where it was read from.
        split: The part that was read, if not all.
        categories: A COCO file's class names by category id.
        notes: What was left out, mended or could not be checked: a line for each kind, with its count.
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
    def __getitem__(self, index: slice) -> Dataset: ...
    def __getitem__(self, index: int | slice) -> Example | Dataset:
        return replace(self, examples=self.examples[index]) if isinstance(index, slice) else self.examples[index]

    @property
    def classes(self) -> list[str]:
        """The names of the classes that have an object, sorted."""
        return sorted({label for example in self for label in example.labels})

    def filtered(
        self, *, difficult: bool = True, truncated: bool = True, classes: Collection[str] | None = None
    ) -> Dataset:
        """Return the same images without difficult or truncated objects, or with those of some classes only.

        Difficult and truncated objects that are left out become `ignored` regions. A note counts what is left out.
        """
        if difficult and truncated and classes is None:
            return self
        wanted = None if classes is None else {classes} if isinstance(classes, str) else set(classes)
        known = {*self.classes, *self.categories.values()}
        if unknown := sorted((wanted or set()) - known):
            raise ConfigError(f"the dataset has no class {unknown[0]!r}; known: {', '.join(sorted(known))}")
        category_ids = [number for number, name in self.categories.items() if wanted is None or name in wanted]
        counts: Counter[str] = Counter()

        def keep(example: Example) -> Example:
            labels = example.labels or (None,) * len(example.boxes)
            is_wanted = np.array([wanted is None or label in wanted for label in labels], bool)
            is_kept = is_wanted.copy()
            counts["of other classes"] += int((~is_wanted).sum())
            for name, is_allowed in (("difficult", difficult), ("truncated", truncated)):
                if not is_allowed and (flags := getattr(example, name)):
                    counts[name] += int((is_kept & np.array(flags, bool)).sum())
                    is_kept &= ~np.array(flags, bool)
            coco = example.coco
            if coco is not None and wanted is not None:
                coco = coco.take(np.isin(coco.category_ids, category_ids))
            return replace(
                example,
                boxes=example.boxes[is_kept],
                labels=tuple(compress(example.labels, is_kept)),
                difficult=tuple(compress(example.difficult, is_kept)),
                truncated=tuple(compress(example.truncated, is_kept)),
                coco=coco,
                weights=None if example.weights is None else example.weights[is_kept],
                ignored=np.concatenate([example.ignored, example.boxes[is_wanted & ~is_kept]]),
                masks=None if example.masks is None else example.masks[is_kept],
            )

        examples = tuple(map(keep, self))
        notes = (f"objects left out, as asked, because they are {why}: {n}" for why, n in counts.items() if n)
        return replace(self, examples=examples, notes=(*self.notes, *notes))
