"""A network's opinion of each window."""

from dataclasses import dataclass

import numpy as np

from cascadekit import Component, Floats, Scene, Windows
from cascadekit_plugins.analyses.network import network_view


@dataclass(frozen=True)
class Head(Component):
    """Pools the network's channels around each window and runs its head on them.

    The columns are a score, four side shifts, the logarithms of their expected errors, and 48 hidden units.

    Attributes:
        network: The name of the cascade's `network` analysis.
    """

    network: str = "network"

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        return np.hstack(network_view(scene, self.network).judge(windows.boxes))
