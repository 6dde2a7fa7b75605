"""Calls a component and checks what it returns, because kernels further on do not check bounds."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cascadekit.arrays import Floats, Indices
from cascadekit.boxes import clipped
from cascadekit.core.components import label, origin, state_of
from cascadekit.core.interfaces import METHODS, Feature, Ranker, Refiner, Selector, WindowSource
from cascadekit.core.scene import Scene
from cascadekit.core.windows import MASKS, Windows
from cascadekit.errors import CascadekitError, ConfigError, PluginError, one_line


def require(kind: str, component: object) -> None:
    """Refuse an object that cannot serve as a component of this kind."""
    if isinstance(component, type):
        raise ConfigError(f"the {kind} {component.__name__} is a class: pass an instance, {component.__name__}()")
    if not callable(getattr(component, METHODS[kind], None)):
        raise ConfigError(f"{label(component)} is not a {kind}: it has no method {METHODS[kind]!r}")
    if kind in ("feature", "selector") and hasattr(component, "fit"):
        raise ConfigError(f"the {kind} {label(component)} has `fit`, which is never called: learn in an analysis")


def require_analyses(kind: str, component: object, names: Collection[str]) -> None:
    """Refuse a component that reads a shared analysis which its cascade lacks."""
    for parameter in getattr(component, "uses", ()):
        if (name := getattr(component, parameter)) is not None and name not in names:
            raise ConfigError(
                f"the {kind} {label(component)} reads the analysis {name!r}, but the cascade has"
                f" {', '.join(names) or 'none'}: pass analyses=, such as those of the model that it came from"
            )


@contextmanager
def blaming(kind: str, component: object) -> Iterator[None]:
    """Name the component in whatever goes wrong inside."""
    try:
        yield
    except CascadekitError, MemoryError, OSError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, _BreachError) else f"failed: {one_line(error)}"
        raise PluginError(f"the {kind} {label(component)} ({origin(component).__module__}) {cause}") from error


def fit(kind: str, component: Any, data: object) -> None:
    """Fit a component, and refuse a state that no model file could be loaded with."""
    with blaming(kind, component):
        component.fit(data)
        for name, array in state_of(component).items():
            if not is_storable(array):
                raise _BreachError(f"learned an array {name!r} that does not hold finite numbers")


def is_storable(array: np.ndarray) -> bool:
    """Whether an array may be part of a learned state."""
    return array.dtype.kind in "biuf" and bool(np.isfinite(array).all())


def generate(source: WindowSource, scene: Scene) -> Windows:
    """Return a source's windows, clipped to the scene."""
    with blaming("source", source):
        return _windows(source.generate(scene), scene)


def compute(feature: Feature, scene: Scene, windows: Windows) -> Floats:
    """Return a feature's values as (N, k) columns."""
    with blaming("feature", feature):
        values = _column(feature.compute(scene, windows), len(windows), "values")
        return values[:, None] if values.ndim == 1 else values


def score(ranker: Ranker, columns: Floats) -> Floats:
    """Return a ranker's scores."""
    with blaming("ranker", ranker):
        return _numbers(ranker.score(columns), (len(columns),), "scores")


def refine(refiner: Refiner, scene: Scene, windows: Windows, columns: Floats) -> Windows:
    """Return a refiner's windows, clipped to the scene, with the columns that they had before."""
    with blaming("refiner", refiner):
        moved = _windows(refiner.refine(scene, windows, columns), scene)
        if len(moved) != len(windows):
            raise _BreachError(f"returned {len(moved)} windows for {len(windows)}")
        kept = {name: column for name, column in windows.columns.items() if name != MASKS}  # they fit the old boxes
        return Windows(moved.boxes, {**kept, **moved.columns})


def select(selector: Selector, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
    """Return a selector's rows and their scores."""
    with blaming("selector", selector):
        chosen, new_scores = selector.select(scene, windows, scores, budget)
        rows = np.asarray(chosen)
        if rows.ndim != 1 or len(rows) > budget or (len(rows) and rows.dtype.kind not in "iu"):
            raise _BreachError(f"returned {rows.dtype} {rows.shape}, not at most {budget} row numbers")
        rows = rows.astype(np.intp, copy=False)
        if len(rows) and (rows.min() < 0 or rows.max() >= len(windows) or np.bincount(rows).max() > 1):
            raise _BreachError("returned row numbers that repeat or are out of range")
        new_scores = _numbers(new_scores, rows.shape, "scores")
        if (new_scores[1:] > new_scores[:-1]).any():
            raise _BreachError("returned scores that rise")
        return rows, new_scores


class _BreachError(Exception):
    """A component returned something that its interface does not allow."""


def _numbers(values: Any, shape: tuple[int, ...], what: str) -> Floats:
    array = np.asarray(values, np.float32, order="C")
    if array.shape != shape:
        raise _BreachError(f"returned {what} of shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise _BreachError(f"returned {what} with NaN or infinity")
    return array


def _column(values: Any, count: int, what: str) -> Floats:
    return _numbers(values, (count, *np.shape(values)[1:2]), what)


def _windows(windows: object, scene: Scene) -> Windows:
    if not isinstance(windows, Windows):
        raise _BreachError(f"returned {type(windows).__name__}, not Windows")
    boxes = _numbers(windows.boxes, (len(windows), 4), "boxes")
    columns = {name: _column(column, len(boxes), f"the column {name!r}") for name, column in windows.columns.items()}
    if MASKS in columns and (columns[MASKS].ndim != 2 or math.sqrt(columns[MASKS].shape[1] or 2) % 1):
        raise _BreachError(f"returned masks of shape {columns[MASKS].shape}, not a square grid in each row")
    return Windows(clipped(boxes, scene.width, scene.height), columns)
