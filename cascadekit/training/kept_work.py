"""Where a training keeps its finished steps, and under which names."""

import logging
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from cascadekit.array_files import load_arrays, save_arrays
from cascadekit.assembly.identity import identify

Arrays = dict[str, np.ndarray]

logger = logging.getLogger("cascadekit")


class Store(Protocol):
    """Arrays by key."""

    def get(self, key: str) -> Arrays | None: ...
    def put(self, key: str, arrays: Mapping[str, np.ndarray]) -> None: ...


_SHARED: ContextVar[tuple[Store, str] | None] = ContextVar("shared", default=None)


@contextmanager
def sharing_fits(store: Store, command: str) -> Iterator[None]:
    """Let the trainings in this block take finished fits from `store`, and add theirs.

    What depends on a plugin that is not vouched for serves only the blocks that get the same `command`.
    """
    token = _SHARED.set((store, command))
    try:
        yield
    finally:
        _SHARED.reset(token)


@dataclass
class KeptWork:
    """One training's folder. A step is named after all that it depends on, so one that has changed starts anew."""

    root: Path
    shared: tuple[Store, str] | None = field(default_factory=_SHARED.get)

    def key(self, *things: object, sample: Callable[[], object] | None = None) -> str:
        """Name a step. Without a `sample`, one with a plugin that is not vouched for is never resumed."""
        if self.shared is None:
            return identify(*things, sample=sample).digest
        command = self.shared[1]
        identity = identify(*things, sample=lambda: command)
        return uuid.uuid4().hex if identity.is_volatile else identity.digest

    def folder(self, step: str, key: str) -> Path:
        """Return a step's folder, and say so if it cannot use what an earlier training has left."""
        folder = self.root / f"{step}.{key}"
        if self.shared is None and not folder.exists() and any(self.root.glob(f"{step}.*")):
            logger.warning("%s starts anew: its parameters, data or code have changed.", step)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def release(self, folder: Path, *components: object) -> None:
        """Delete a finished step's folder, unless a resumed training would have to fit these components again."""
        if self.shared is not None or not identify(components).unvouched:
            shutil.rmtree(folder)

    def get(self, key: str) -> Arrays | None:
        """Return a finished step's result, if it is there and whole."""
        return load_arrays(self.root / f"{key}.state") if self.shared is None else self.shared[0].get(key)

    def put(self, key: str, arrays: Arrays) -> None:
        """Keep a finished step's result."""
        if self.shared is None:
            save_arrays(arrays, self.root / f"{key}.state", durable=True)
        else:
            self.shared[0].put(key, arrays)
