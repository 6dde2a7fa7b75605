"""Another method's boxes, so that a cascade can rank them again."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from cascadekit import Component, ConfigError, InputError, Proposals, Scene, Windows, formats


@dataclass(frozen=True)
class ProposalsFile(Component):
    """Looks an image's boxes up by its id. Their scores go on as the column "score".

    Attributes:
        path: A proposals file. It is a setting, so a model file does not hold it: pass it to `load`.
        format: Its format, where the suffix does not tell.
        missing: What an image that is not in the file gets.
    """

    path: str | None = None
    format: str | None = None
    missing: Literal["error", "empty"] = "error"
    settings: ClassVar[tuple[str, ...]] = ("path",)

    def generate(self, scene: Scene) -> Windows:
        if self.path is None:
            raise ConfigError("the source 'file' needs the path of a proposals file")
        if scene.id is None:
            raise InputError(f"an image needs an id to be looked up in {self.path}: pass id=")
        if not Path(self.path).exists():
            raise InputError(f"the proposals file {self.path} does not exist")
        file = Path(self.path).stat()
        table = _read(self.path, self.format, (file.st_ino, file.st_size, file.st_mtime_ns))
        # COCO results and some pickles hold the id "000009" as the number 9.
        number = formats.number_in(scene.id)
        found = table.get(str(scene.id if number is None or str(scene.id) in table else number))
        if found is not None:
            return Windows(scene.from_original(found.boxes), {"score": found.scores})
        if self.missing == "error":
            raise InputError(f"{self.path} has no boxes for the image {scene.id!r}; missing=empty allows that")
        return Windows(np.empty((0, 4), np.float32))


@lru_cache(maxsize=4)
def _read(path: str, format: str | None, version: tuple[int, ...]) -> Mapping[str, Proposals]:
    """`version` is part of the key, so that a changed file is read again."""
    return formats.read_proposals(path, format)
