"""A cascade that looks up its features' values and its sources' windows before computing them."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from cascadekit.arrays import Floats
from cascadekit.assembly.identity import Identity, analyses_for, identify
from cascadekit.core.cascade import Cascade
from cascadekit.core.interfaces import Feature, WindowSource
from cascadekit.core.layer import Layer
from cascadekit.core.scene import Scene
from cascadekit.core.windows import Windows
from cascadekit.experiment.array_store import ArrayStore

Arrays = dict[str, np.ndarray]

STAGE = "cache"
MOST_STORED_WINDOWS = 20_000  # larger sets are sampled, which is quicker than reading them
BOXES = ""  # no column has this name


def with_cache(cascade: Cascade, store: ArrayStore, command: str) -> Cascade:
    """Return a cascade of the same components that gives the same results, for use from one thread.

    The results of a plugin that is not vouched for serve only the cascades that get the same `command`.
    """
    cache = _Cache(store, command)
    arguments = _arguments(Cascade, cascade)
    arguments["layers"] = [_CachedLayer(**_arguments(Layer, layer), cache=cache) for layer in cascade.layers]
    return _CachedCascade(**arguments, cache=cache)


class _Cache:
    def __init__(self, store: ArrayStore, command: str) -> None:
        self.store, self.command = store, command
        self._identities: dict[tuple[int, ...], tuple[object, Identity]] = {}
        self._hashes: dict[str, tuple[object, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with empty memos: they go by `id`, and a worker must look at the code that it has loaded."""
        return _Cache, (self.store, self.command)

    def fetch(self, component: object, scene: Scene, windows: Windows | None, compute: Callable[[], Arrays]) -> Arrays:
        with scene.stopwatch.stage(STAGE):
            identity = self._identity(component, scene)
            key = None if identity.is_volatile else self._key(identity, scene, windows)
            if key and (stored := self.store.get(key)) is not None:
                return stored
        arrays = compute()
        with scene.stopwatch.stage(STAGE):
            if key and len(arrays.get(BOXES, ())) <= MOST_STORED_WINDOWS and identity.is_current():
                self.store.put(key, arrays)
        return arrays

    def _identity(self, component: object, scene: Scene) -> Identity:
        """Fitting a component or an analysis gives it new arrays, and so a new identity."""
        parts = [component, *scene.analyses.values()]
        held = [*parts, *(array for part in parts for array in getattr(part, "state", {}).values())]
        ids = tuple(map(id, held))
        if ids not in self._identities:
            analyses = analyses_for(component, scene.analyses)
            self._identities[ids] = held, identify(component, analyses, sample=lambda: self.command)
        return self._identities[ids][1]

    def _key(self, identity: Identity, scene: Scene, windows: Windows | None) -> str:
        pixels = self._hash("scene", scene, [scene.image, scene.original])
        boxes = None if windows is None else self._hash("windows", windows, _as_arrays(windows))
        return identify(identity.digest, scene.id, scene.seed, scene.region, scene.is_mirrored, pixels, boxes).digest

    def _hash(self, role: str, owner: object, arrays: object) -> str:
        """Hash once what the features of a layer all get."""
        if role not in self._hashes or self._hashes[role][0] is not owner:
            self._hashes[role] = owner, identify(arrays).digest
        return self._hashes[role][1]


@dataclass(kw_only=True)
class _CachedLayer(Layer):
    cache: _Cache = field(compare=False)

    def compute(self, feature: Feature, scene: Scene, windows: Windows) -> Floats:
        compute = super().compute
        arrays = self.cache.fetch(feature, scene, windows, lambda: {"values": compute(feature, scene, windows)})
        return arrays["values"]


@dataclass(kw_only=True)
class _CachedCascade(Cascade):
    cache: _Cache = field(compare=False)

    def generate(self, source: WindowSource, scene: Scene) -> Windows:
        generate = super().generate
        arrays = self.cache.fetch(source, scene, None, lambda: _as_arrays(generate(source, scene)))
        return Windows(arrays.pop(BOXES), arrays)


def _as_arrays(windows: Windows) -> Arrays:
    return {**dict(sorted(windows.columns.items())), BOXES: windows.boxes}


def _arguments(owner: type[Layer | Cascade], instance: object) -> dict[str, Any]:
    return {own.name: getattr(instance, own.name) for own in fields(owner)}
