"""A network's opinion of each window."""

from dataclasses import dataclass
from typing import ClassVar

from cascadekit import Component, Floats, Scene, Windows
from cascadekit_plugins.analyses.network import network_view
from cascadekit_plugins.networks.architecture import HEAD_OUTPUTS


@dataclass(frozen=True)
class Head(Component):
    """Pools the network's channels around each window and runs its head on them.

    The columns are a score, four side shifts, the logarithms of their expected errors, and 48 hidden units.

    Attributes:
        network: The name of the cascade's `network` analysis.
        skip: Windows that have this column, as those of `grouping` have "votes", get zeros. They are then ranked
            without the network, whose opinion leans toward the classes that it was trained on.
        hidden: Whether to give the hidden units. From those, a ranker can learn what its training objects look like.
    """

    uses: ClassVar[tuple[str, ...]] = ("network",)

    network: str = "network"
    skip: str | None = None
    hidden: bool = True

    def compute(self, scene: Scene, windows: Windows) -> Floats:
        columns = network_view(scene, self.network).judge(windows.boxes, windows.rows_without(self.skip))
        return columns if self.hidden else columns[:, :HEAD_OUTPUTS]
