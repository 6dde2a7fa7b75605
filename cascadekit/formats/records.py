"""What writers are given: a run's description and a record for each image."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from cascadekit.arrays import Floats

if TYPE_CHECKING:  # help and the parsers' process do without the core's libraries
    from cascadekit.core.masks import Masks
    from cascadekit.core.proposals import Proposals

MASKS = "masks"

Key = str | int
Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
Orientation = Annotated[int, msgspec.Meta(ge=1, le=8)]
# Whether a consumer applies an image's orientation. "opencv" does so where `cv2.imread` does, and None as labelled.
Habit = bool | Literal["opencv"] | None


class Settings(msgspec.Struct):
    """All that decides an image's proposals, besides its pixels. Results are only ever joined if these are equal.

    `propose` has a `top`, and `find` a `confidence`. A job with videos has `every`.
    """

    model_sha256: str
    seed: int
    top: int | None
    value_range: tuple[float, float] | None
    model_settings: dict[str, Any]
    cascadekit: str
    confidence: float | None = None
    min_size: float | None = None
    every: Annotated[int, msgspec.Meta(ge=1)] | None = None

    def difference(self, other: Settings) -> str | None:
        """Name the first setting that differs, with both values."""
        for name, own in msgspec.structs.asdict(self).items():
            if own != getattr(other, name):
                return f"{name} {own} against {getattr(other, name)}"
        return None


class Run(msgspec.Struct):
    """How a set of proposals was made.

    Attributes:
        model: The model's name, or that of its file.
        config: The cascade's components and parameters.
        libraries: Versions by name.
        layout: The kind of dataset, or None for loose files.
        category_id: A category of the dataset, without which pycocotools ignores the boxes.
        image_count: The number of images in the whole job, all shards together.
        image_digest: A hash of their ids and names.
        shard: Which part of how many this is, counted from 1.
        samples: In a shard, the checksums of some of the job's files. None stands for one that could not be read.
    """

    model: str
    settings: Settings
    config: dict[str, Any]
    libraries: dict[str, str]
    layout: str | None
    category_id: int
    image_count: Count
    image_digest: str
    shard: tuple[Count, Count] = (1, 1)
    samples: list[str | None] = []


class Name(msgspec.Struct, frozen=True):
    """An image's id, and its file as "parent folder/file name"."""

    id: Key
    file: str


class Entry(msgspec.Struct, omit_defaults=True):
    """All about an image but its boxes.

    Attributes:
        size: Width and height of the pixels that the boxes refer to.
        orientation: The file's EXIF orientation.
        exif: Whether those pixels have it applied.
        failure: Why the image has no boxes, if it could not be done.
        opencv: The orientation that OpenCV applies, if that is another.
    """

    name: Name
    size: tuple[Count, Count] = (0, 0)
    orientation: Orientation = 1
    exif: bool = True
    failure: str | None = None
    opencv: Orientation | None = None

    @property
    def turn(self) -> int:
        """The orientation that was applied."""
        return self.orientation if self.exif else 1


@dataclass(frozen=True, eq=False)
class Record:
    """One image's proposals, best first."""

    entry: Entry
    boxes: Floats = field(default_factory=lambda: np.empty((0, 4), np.float32))
    scores: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    columns: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry, found: Proposals) -> Record:
        """Return the record of these proposals, with their size in its entry."""
        return cls(msgspec.structs.replace(entry, size=found.size), found.boxes, found.scores, found.columns)

    @property
    def proposals(self) -> Proposals:
        """The boxes, scores and columns."""
        from cascadekit.core.proposals import Proposals

        return Proposals(self.boxes, self.scores, self.entry.size, self.columns)

    @property
    def masks(self) -> Masks | None:
        """Each box's mask, if the model makes any."""
        return self.columns.get(MASKS)


@dataclass(frozen=True, eq=False)
class Results:
    """What a run has found.

    Attributes:
        records: Fetches the records one at a time, in the order of `entries`, on each call.
        copy_image: For datasets: puts an entry's image into a folder under a stem, and returns the file's name.
    """

    run: Run
    entries: Sequence[Entry]
    records: Callable[[], Iterator[Record]]
    copy_image: Callable[[Entry, Path, str], str] | None = None

    @property
    def names(self) -> list[Name]:
        """The images' names."""
        return [entry.name for entry in self.entries]
