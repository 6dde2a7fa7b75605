"""The boxes that a network predicts from its dense grid of anchors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import Component, Limits, Scene, Windows
from cascadekit_plugins.analyses.network import network_view


@dataclass(frozen=True)
class Anchors(Component):
    """Gives the best boxes, with the network's estimate of their quality as the column `anchor`, a logarithm.

    Attributes:
        count: How many boxes.
        small: How many more from the small anchors alone, which large objects crowd out, at the network's closest look.
        network: The name of the cascade's `network` analysis.
    """

    uses: ClassVar[tuple[str, ...]] = ("network",)
    working_columns: ClassVar[tuple[str, ...]] = ("anchor",)

    count: Annotated[int, Limits(ge=1)] = 2000
    small: Annotated[int, Limits(ge=0)] = 0
    network: str = "network"

    def generate(self, scene: Scene) -> Windows:
        boxes, logits = network_view(scene, self.network).best_boxes(self.count, self.small)
        return Windows(boxes, {"anchor": -np.logaddexp(np.float32(0), -logits)})
