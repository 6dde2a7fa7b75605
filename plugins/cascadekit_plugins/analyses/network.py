"""A small convolutional network, trained from scratch on the cascade's data, that other components read."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import ConfigError, Limits, Scene, TrainingSet
from cascadekit.images import resize
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.layers import NetworkLearner
from cascadekit_plugins.networks.looks import Look, NetworkView
from cascadekit_plugins.networks.pooling import ChannelTable
from cascadekit_plugins.networks.requirements import needs_torch


@dataclass
class Network(NetworkLearner):
    """Scores and moves a dense grid of anchors, and learns channels from which its head can judge any box.

    Attributes:
        side: The image is stretched to about this many pixels squared. It is also the scale of training.
        zoom: Look a second time at so many times that side, for the small objects alone.
        width: Channels at an eighth of the resolution; the coarser levels grow with it.
        channels: Channels of the map that is pooled around boxes.
        head_width: Units of the head's first layer.
        backbone: The name of a shared analysis whose (rows, columns, channels) map is a second input.
        epochs: Passes over the training images. Training needs PyTorch.
        rate: The peak learning rate.
        decay: The weight decay.
    """

    rounds_rows: ClassVar[bool] = True

    side: Annotated[int, Limits(ge=64, le=1024)] = 304
    zoom: Annotated[float, Limits(ge=1, le=4)] | None = None
    width: Annotated[int, Limits(ge=16, le=256)] = 48
    channels: Annotated[int, Limits(ge=1, le=128)] = 16
    head_width: Annotated[int, Limits(ge=16, le=1024)] = 128
    backbone: str | None = None
    epochs: Annotated[int, Limits(ge=1)] = 40
    rate: Annotated[float, Limits(gt=0)] = 0.005
    decay: Annotated[float, Limits(ge=0)] = 0.1

    def fit(self, data: TrainingSet) -> None:
        with needs_torch():
            from cascadekit_plugins.networks.fitting import fit_network
        self.state = fit_network(self, data)

    def compute(self, scene: Scene) -> NetworkView:
        sides = [self.side, round(self.side * self.zoom)] if self.zoom else [self.side]
        return NetworkView([self._look(scene, side) for side in sides])

    def _look(self, scene: Scene, side: int) -> Look:
        canvas = architecture.canvas_size(scene.width, scene.height, side)
        image = architecture.normalise(resize(scene.image, canvas))
        backbone = architecture.on_canvas(scene.shared(self.backbone), canvas) if self.backbone else None
        levels, maps = architecture.pyramid(self.layers, image, backbone, self.width, self.channels)
        outputs = np.concatenate([level.reshape(-1, architecture.ANCHOR_OUTPUTS) for level in levels])
        return Look(ChannelTable(maps), outputs, canvas, (scene.width, scene.height), self.layers, self.head_width)


def network_view(scene: Scene, name: str) -> NetworkView:
    """Return the result of the cascade's network called `name`."""
    view = scene.shared(name)
    if not isinstance(view, NetworkView):
        raise ConfigError(f"the analysis {name!r} must be a network")
    return view
