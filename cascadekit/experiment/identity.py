"""Hashes all that decides what a component returns, apart from its input."""

import hashlib
import io
import os
import pickle
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import FunctionType

import numpy as np

from cascadekit.core.components import origin, parameters, state_of
from cascadekit.experiment.code_state import Snapshot, code_state, files_of, is_editable, stamp


def identify(components: Iterable[object]) -> Snapshot | None:
    """Hash components' code, parameters, learned state and the files that their parameters name.

    Returns None if that may not be all: for a closure, a class from a notebook, or one that sets `cacheable = False`.
    """
    hasher, modules, files = hashlib.sha256(), set(), []
    for component in components:
        if not getattr(origin(component), "cacheable", True):
            return None
        pickler = _NotingPickler()
        try:
            pickler.dump((origin(component), *parameters(component).values()))
        except (pickle.PicklingError, AttributeError, TypeError, ValueError):
            return None
        hasher.update(pickler.content.getvalue() + hash_arrays(state_of(component)))
        modules |= {origin(component).__module__, *filter(is_editable, pickler.modules)}
        files += pickler.files
    stamps = {file: stamp(file) for file in files}
    hasher.update(repr(stamps).encode())
    for module in sorted(modules):
        if (code := code_state(module)) is None:
            return None
        hasher.update(code.digest.encode())
        stamps |= code.stamps
    return Snapshot(hasher.hexdigest(), stamps)


def hash_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Hash arrays with their names, types and shapes."""
    hasher = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        hasher.update(repr((name, array.dtype.str, array.shape)).encode())
        hasher.update(np.ascontiguousarray(array).data)
    return hasher.digest()


class _NotingPickler(pickle.Pickler):
    """Walks nested parameters, noting whose code they are and which files they name. Nothing is ever unpickled."""

    def __init__(self) -> None:
        self.content = io.BytesIO()
        self.modules: set[str] = set()
        self.files: list[Path] = []
        super().__init__(self.content)
        self.fast = True  # without the memo, equal values give equal bytes

    def persistent_id(self, value: object) -> None:
        if isinstance(value, type | FunctionType):
            self.modules.add(value.__module__)
        elif isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110  never raises
            self.files += files_of(Path(value).absolute())
