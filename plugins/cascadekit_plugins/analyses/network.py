"""A small convolutional network, trained from scratch on the cascade's data, that other components read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from cascadekit import ConfigError, Floats, Limits, Pixels, Scene, TrainingSet
from cascadekit.images import resize
from cascadekit_plugins.kernels.pooling import ChannelTable
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.backbone_maps import FEATURES, LIKENESS, network_inputs, on_canvas
from cascadekit_plugins.networks.discovery import Discovery
from cascadekit_plugins.networks.layers import NetworkLearner
from cascadekit_plugins.networks.looks import Look, NetworkView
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
        discovery: With a backbone, also train on objects that the labels leave out. Without it, the network learns
            that all other classes are background.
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
    discovery: Discovery | None = None
    epochs: Annotated[int, Limits(ge=1)] = 40
    rate: Annotated[float, Limits(gt=0)] = 0.005
    decay: Annotated[float, Limits(ge=0)] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.discovery is not None and self.backbone is None:
            raise ConfigError("Network: discovery needs a backbone")

    @property
    def inputs(self) -> tuple[str, ...]:
        """What the network reads of its backbone's map."""
        return (FEATURES,) if self.discovery is None else (LIKENESS, FEATURES)

    def fit(self, data: TrainingSet) -> None:
        with needs_torch():
            from cascadekit_plugins.networks.fitting import fit_network
        self.state = fit_network(self, data)

    def compute(self, scene: Scene) -> NetworkView:
        return self.view(scene.image, scene.shared(self.backbone) if self.backbone else None, self.inputs)

    def view(self, image: Pixels, backbone: Floats | None, inputs: Sequence[str]) -> NetworkView:
        """Run the network on an image and the named inputs from its backbone's map."""
        size, looks = (image.shape[1], image.shape[0]), []
        for side in [self.side, round(self.side * self.zoom)] if self.zoom else [self.side]:
            canvas = architecture.canvas_size(*size, side)
            pixels = architecture.normalise(resize(image, canvas))
            extras = {} if backbone is None else network_inputs(on_canvas(backbone, canvas), inputs)
            levels, maps = architecture.pyramid(self.layers, pixels, extras, self.width, self.channels)
            outputs = np.concatenate([level.reshape(-1, architecture.ANCHOR_OUTPUTS) for level in levels])
            looks.append(Look(ChannelTable(maps), outputs, canvas, size, self.layers, self.head_width))
        return NetworkView(looks)


def network_view(scene: Scene, name: str) -> NetworkView:
    """Return the result of the cascade's network called `name`."""
    view = scene.shared(name)
    if not isinstance(view, NetworkView):
        raise ConfigError(f"the analysis {name!r} must be a network")
    return view
