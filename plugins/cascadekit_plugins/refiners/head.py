"""Box regression by a network's head."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cascadekit import Component, Floats, Scene, Windows
from cascadekit_plugins.analyses.network import network_view
from cascadekit_plugins.networks.shifts import shifted


@dataclass(frozen=True)
class HeadRefiner(Component):
    """Shifts each window's sides as the network's head says. Beside the feature `head`, that costs nothing more.

    Attributes:
        network: The name of the cascade's `network` analysis.
    """

    uses: ClassVar[tuple[str, ...]] = ("network",)

    network: str = "network"

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        verdicts = network_view(scene, self.network).judge(windows.boxes, np.arange(len(windows)))
        return Windows(shifted(windows.boxes, verdicts[:, 1:5]))
