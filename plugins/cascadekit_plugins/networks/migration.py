"""Brings a network from a model file of format 1, which held matrices alone, into today's form."""

from typing import Any

import numpy as np

from cascadekit_plugins.networks.architecture import Design, build
from cascadekit_plugins.networks.backbone_maps import FEATURES, LIKENESS

FORMAT_1 = Design(
    anchor_sizes=((9, 15, 23, 34), (48, 72), (108, 160, 240)),
    anchor_aspects=(0.45, 1.0, 2.0),
    knots=(-0.35, -0.08, 0.08, 0.3, 0.7, 0.92, 1.08, 1.35),
    pixels=(115, 64),
    shape_unit=64,
    small_anchor=56,
    small_box=110,
)


def migrate_network(parameters: dict[str, Any], state: dict[str, np.ndarray]) -> None:
    """Change both in place. The file has no ranges for int8, so the network runs in float32 until it is trained."""
    parameters.pop("discovery", None)
    widths = parameters["width"], parameters["channels"], parameters["head_width"]
    extras = {name: len(state[name]) - 1 for name in (LIKENESS, FEATURES) if name in state}
    weights = build(FORMAT_1, widths, extras, matrices=dict(state))
    state.clear()
    state.update(weights.to_state())
