"""Looks into results of any structure, since an analysis may return anything."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any

import numpy as np

DEEPEST = 6  # ends the walk through objects that refer to each other


def arrays_in(value: Any) -> dict[str, np.ndarray]:
    """Return a copy of each array and number in nested containers and objects, by its path."""
    return dict(_walk(value, "", DEEPEST))


def are_equal(first: Any, second: Any) -> bool:
    """Whether two results hold the same numbers."""
    ours, theirs = arrays_in(first), arrays_in(second)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[path], theirs[path], True) for path in ours)


def _walk(value: Any, path: str, depth: int) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray | np.generic | Number):
        if np.asarray(value).dtype.kind in "biuf":
            yield path, np.array(value)
    elif depth:
        for name, part in _parts(value).items():
            yield from _walk(part, f"{path}.{name}", depth - 1)


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return {name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
