"""Box regression by a network's head."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import Component, Floats, Limits, Scene, Windows
from cascadekit_plugins.analyses.network import network_view
from cascadekit_plugins.networks.shifts import loosened

MARGIN = 1 / 480  # of the scene's mean side


@dataclass(frozen=True)
class HeadRefiner(Component):
    """Shifts each window's sides as the network's head says. Beside the feature `head`, that costs nothing more.

    Attributes:
        network: The name of the cascade's `network` analysis.
        loose: The share of the windows that get a small margin. Some people draw boxes that touch the object and
            others leave room, which decides the overlap of a small one. With both kinds, a selector serves either.
    """

    uses: ClassVar[tuple[str, ...]] = ("network",)

    network: str = "network"
    loose: Annotated[float, Limits(ge=0, le=1)] = 0.0

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        verdicts = network_view(scene, self.network).judge(windows.boxes, np.arange(len(windows)))
        margin = MARGIN * (scene.width * scene.height) ** 0.5
        return Windows(loosened(windows.boxes, verdicts[:, 1:5], verdicts[:, 5:9], self.loose, margin, scene.seed))
