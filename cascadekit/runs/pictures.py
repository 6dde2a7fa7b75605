"""The drawings and crops of a run. Each holds a mark of the job that made it, so that no other job replaces it."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from cascadekit.arrays import Pixels
from cascadekit.core.proposals import Proposals
from cascadekit.errors import ConfigError
from cascadekit.files import atomic_path, fitted, open_regular
from cascadekit.formats.records import Record, Settings
from cascadekit.runs import video
from cascadekit.runs.inputs import CROP
from cascadekit.runs.tasks import Task

MARK = re.compile(rb"cascadekit job [0-9a-f]{16}")
MARK_WITHIN = 256  # bytes
LONGEST_JPEG_SIDE = 65_500
STRIP = 1024  # columns of a mask that are decoded at once


@dataclass(frozen=True)
class Pictures:
    """Where a run's pictures go, and how they are made."""

    draw: Path | None
    draw_top: int | None
    crops: Path | None
    settings: Settings

    def save(self, task: Task, pixels: Pixels, found: Proposals) -> None:
        """Write an image's drawing and crops."""
        if self.draw is not None and not task.is_video:
            _save(self._drawn(pixels, found), self.drawing_path(task), self.drawing_mark(task), 90)
        for row, path in enumerate(self.crop_paths(task, found)):
            _save(_crop(pixels, found, row, "RGBA" if path.suffix == ".png" else "RGBX"), path, self.mark(task), 95)

    def save_video(self, task: Task, frames: Iterator[tuple[video.Frame, Proposals]]) -> None:
        """Write a video's drawing, if any frame was done."""
        if (first := next(frames, None)) is not None:
            drawn = ((one.seconds, self._drawn(one.pixels(task.exif), found)) for one, found in chain([first], frames))
            (path := self.drawing_path(task)).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path, durable=False) as temporary:
                video.write_video(drawn, temporary, self.drawing_mark(task))

    def drawing_path(self, task: Task) -> Path:
        """Return where the drawing of an image or a whole video goes."""
        assert self.draw is not None
        return Path(f"{_base(self.draw, task)}.boxes.{'mp4' if task.is_video else 'jpg'}")

    def crop_base(self, task: Task) -> str:
        """Return how the paths of an image's crops start."""
        assert self.crops is not None
        return _base(self.crops, task)

    def crop_paths(self, task: Task, found: Proposals) -> list[Path]:
        """Return where an image's crops go, if any are wanted."""
        if self.crops is None:
            return []
        suffix = "jpg" if found.masks is None and max(found.size) <= LONGEST_JPEG_SIDE else "png"
        return [Path(f"{self.crop_base(task)}.crop{row:03}.{suffix}") for row in range(len(found))]

    def mark(self, task: Task, *more: object) -> str:
        """Return the text that stands for this job on this file."""
        job = ascii((self.settings, os.path.realpath(task.path), task.exif, more))
        return f"cascadekit job {hashlib.sha256(job.encode()).hexdigest()[:16]}"

    def drawing_mark(self, task: Task) -> str:
        """Return the mark of a drawing."""
        return self.mark(task, self.draw_top)

    def _drawn(self, pixels: Pixels, found: Proposals) -> Image.Image:
        from cascadekit.drawing import draw_proposals

        return draw_proposals(pixels, found, self.draw_top, confidences=self.settings.top is None)


class Earlier:
    """The pictures that are there when a run starts."""

    def __init__(self, pictures: Pictures, overwrite: bool, inputs: Iterable[Task]) -> None:
        self._pictures, self._overwrite = pictures, overwrite
        self._crops: dict[str, list[Path]] = defaultdict(list)
        if pictures.crops is not None and pictures.crops.is_dir():
            for path in pictures.crops.rglob("*.crop*"):
                if CROP.search(path.name):
                    self._crops[CROP.sub("", str(path))].append(path)
        has_any = self._crops or (pictures.draw is not None and pictures.draw.exists())
        self._inputs = {os.path.realpath(task.path) for task in inputs} if has_any else set()

    def has_drawing(self, task: Task) -> bool:
        """Whether this job's drawing is there, or none is wanted. One that must not be replaced is refused."""
        if self._pictures.draw is None or task.frame is not None:
            return True
        path = self._pictures.drawing_path(task)
        return path.exists() and self._is_own(path, self._pictures.drawing_mark(task))

    def has_crops(self, task: Task, count: Callable[[], int | None]) -> bool:
        """Whether this job's crops are there, or none are wanted. Any that must not be replaced are refused."""
        if self._pictures.crops is None:
            return True
        paths = self._crops.get(self._pictures.crop_base(task), [])
        are_own = [self._is_own(path, self._pictures.mark(task)) for path in paths]
        return all(are_own) and len(paths) == count()

    def remove_stale_crops(self, task: Task, record: Record) -> None:
        """Remove those that an image's new crops have not replaced."""
        if self._crops and (earlier := self._crops.pop(self._pictures.crop_base(task), None)):
            for path in set(earlier).difference(self._pictures.crop_paths(task, record.proposals)):
                path.unlink(missing_ok=True)

    def _is_own(self, path: Path, mark: str) -> bool:
        if os.path.realpath(path) in self._inputs:
            raise ConfigError(f"this run would replace the input {path}")
        found = _mark_of(path)
        if found is None and CROP.search(path.name):
            raise ConfigError(f"{path} is not as cascadekit wrote it, so it is never replaced: choose another --crops")
        if found != mark and not self._overwrite:
            raise ConfigError(f"{path} is not from this job: pass --overwrite to replace it")
        return found == mark


def _base(folder: Path, task: Task) -> str:
    """An id from a dataset cannot lead out of the folder."""
    relative = Path(f"{task.stem or task.name.id}".replace("\0", "_") + "_")  # so that it ends in a name
    *parents, name = ("_" if part in ("..", relative.anchor) else part for part in relative.parts)
    return str(folder.joinpath(*map(fitted, parents), f"{fitted(name[:-1])}_"))[:-1]


def _mark_of(path: Path) -> str | None:
    if path.suffix == ".mp4":
        found = MARK.search(video.comment_of(path).encode())
    else:
        with open_regular(path) as file:
            found = MARK.search(file.read(MARK_WITHIN))
    return found and found[0].decode()


def _crop(pixels: Pixels, found: Proposals, row: int, mode: str) -> Image.Image:
    """A mask becomes the alpha channel. With four channels Pillow needs no copy of its own, which may be huge."""
    x1, y1, x2, y2 = np.rint(found.boxes[row]).astype(int).tolist()
    x1, y1 = min(x1, found.size[0] - 1), min(y1, found.size[1] - 1)
    x2, y2 = max(x2, x1 + 1), max(y2, y1 + 1)
    padded = cv2.cvtColor(pixels[y1:y2, x1:x2], cv2.COLOR_RGB2RGBA)
    if found.masks is not None:
        for left in range(x1, x2, STRIP):
            inside = found.masks.crop(row, (left, y1, min(left + STRIP, x2), y2))
            padded[:, left - x1 : left - x1 + STRIP, 3] *= inside
    return Image.frombuffer(mode, (x2 - x1, y2 - y1), padded, "raw", mode, 0, 1)


def _save(picture: Image.Image, path: Path, mark: str, quality: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path, durable=False) as temporary:
        if path.suffix == ".png":
            (texts := PngImagePlugin.PngInfo()).add_text("Comment", mark)
            picture.save(temporary, "PNG", pnginfo=texts, compress_level=1)
        else:
            picture.save(temporary, "JPEG", quality=quality, comment=mark)
