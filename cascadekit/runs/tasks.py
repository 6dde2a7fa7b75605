"""The unit of a run's work: an image file, or a frame of a video."""

import os
from dataclasses import dataclass, replace

from cascadekit.arrays import Pixels
from cascadekit.formats.records import Name


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """A file to do, or one frame of it.

    Attributes:
        path: Absolute, as a cluster's workers start elsewhere.
        exif: Whether its orientation is to be applied.
        is_video: Whether the file is one.
        frame: The frame's number.
        stem: What the frame's pictures are called.
        pixels: Those of the frame, once it is decoded, with its `orientation`; or else the `failure` to decode it.
    """

    name: Name
    path: str
    exif: bool
    is_video: bool = False
    frame: int | None = None
    stem: str | None = None
    pixels: Pixels | None = None
    orientation: int = 1
    failure: str | None = None

    def at(self, frame: int, is_alone: bool) -> Task:
        """Return a frame of this video. Its id is its number, after the video's id unless that is the only input."""
        file = f"{os.path.splitext(self.name.file)[0]}_{frame:06}.jpg"  # noqa: PTH122 (it is on no disk)
        name = Name(frame if is_alone else f"{self.name.id}/{frame:06}", file)
        return replace(self, name=name, frame=frame, stem=f"{self.name.id}_{frame:06}")

    @property
    def label(self) -> str:
        """What messages call it."""
        return self.path if self.frame is None else f"frame {self.frame} of {self.path}"
