"""Chooses the ranges in which a trained network's values are held in 8 bits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from torch import Tensor

from cascadekit_plugins.networks.graph import Graph
from cascadekit_plugins.networks.lowering import grid_of

SAMPLES = 20_000  # of each value in each batch
CLIPS = np.geomspace(0.2, 1, 20)
CLIPPING_COST = 2.0  # a clipped value tends to matter more than a rounded one


def ranges(batches: Iterable[Mapping[str, Tensor]], names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return, as a graph's arrays, the range with the least squared error for each of the named values."""
    rng, samples, names = np.random.default_rng(0), defaultdict(list), list(names)
    for values in batches:
        for name in names:
            flat = values[name].flatten()
            samples[name].append(flat[rng.integers(len(flat), size=SAMPLES)].float().cpu().numpy())
    return {f"{name}.range": _best_range(np.concatenate(parts)) for name, parts in samples.items()}


def int8_values(graph: Graph) -> list[str]:
    """Return the layers of a trunk whose outputs may be rounded. The anchors' shifts need finer steps."""
    return [node.name for node in graph.nodes if node.name not in graph.outputs[:-1]]


def _best_range(values: np.ndarray) -> np.ndarray:
    spans = CLIPS[:, None] * [min(values.min(), 0), max(values.max(), 0)]
    errors = [
        CLIPPING_COST * np.square(values - values.clip(*span)).mean()
        + np.mean(values != 0) * grid_of(*span)[0] ** 2 / 12
        for span in spans.astype(np.float32)
    ]
    return np.asarray(spans[np.argmin(errors)], np.float32)
