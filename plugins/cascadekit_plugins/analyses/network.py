"""A small convolutional network, trained from scratch on the cascade's data, that other components read."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import ConfigError, Floats, Limits, Scene, TrainingSet
from cascadekit.boxes import rescaled
from cascadekit.images import resize
from cascadekit.ordering import best_first
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.layers import Layers, NetworkLearner
from cascadekit_plugins.networks.pooling import ChannelTable
from cascadekit_plugins.networks.requirements import needs_torch
from cascadekit_plugins.networks.shifts import shifted

CHUNK = 144  # boxes whose pooled channels fit the processor's second-level cache


@dataclass(frozen=True, eq=False)
class NetworkView:
    """What the network made of one scene. Boxes go in and come out in the scene's pixels.

    Attributes:
        maps: (rows, columns, channels) learned channels that cover the scene.
    """

    maps: Floats
    table: ChannelTable
    anchor_outputs: Floats
    canvas: tuple[int, int]
    scene_size: tuple[int, int]
    layers: Layers
    head_width: int

    def best_boxes(self, count: int) -> tuple[Floats, Floats]:
        """Return the best anchors' boxes after their move, and their scores as logits."""
        rows = best_first(self.anchor_outputs[:, 0], count)
        outputs = self.anchor_outputs.take(rows, axis=0)
        boxes = shifted(architecture.anchors(*self.canvas).take(rows, axis=0), outputs[:, 1:])
        return rescaled(boxes, self.canvas, self.scene_size), outputs[:, 0]

    def judge(self, boxes: Floats) -> tuple[Floats, Floats]:
        """Return for each box a score, four shifts and their four log errors, and the summary behind them."""
        boxes = rescaled(boxes, self.scene_size, self.canvas)
        shapes, in_map = architecture.box_shapes(boxes), boxes / np.float32(architecture.MAP_STRIDE)
        verdicts = np.empty((len(boxes), architecture.HEAD_OUTPUTS), np.float32)
        summaries = np.empty((len(boxes), architecture.SUMMARY_WIDTH), np.float32)
        for start in range(0, len(boxes), CHUNK):
            rows = slice(start, start + CHUNK)
            pooled = self.table.pool(in_map[rows], architecture.HEAD_KNOTS, 1 / architecture.MAP_STRIDE)
            verdicts[rows], summaries[rows] = architecture.head(self.layers, pooled, shapes[rows], self.head_width)
        return verdicts, summaries


@dataclass
class Network(NetworkLearner):
    """Scores and moves a dense grid of anchors, and learns channels from which its head can judge any box.

    Attributes:
        side: The image is stretched to about this many pixels squared. More finds smaller objects, and costs time.
        width: Channels at an eighth of the resolution; the coarser levels grow with it.
        channels: Channels of the map that is pooled around boxes.
        head_width: Units of the head's first layer.
        backbone: The name of a shared analysis whose (rows, columns, channels) map is a second input.
        epochs: Passes over the training images. Training needs PyTorch.
        rate: The peak learning rate.
        decay: The weight decay.
    """

    side: Annotated[int, Limits(ge=64, le=1024)] = 304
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
        canvas = architecture.canvas_size(scene.width, scene.height, self.side)
        image = architecture.normalise(resize(scene.image, canvas))
        backbone = architecture.on_canvas(scene.shared(self.backbone), canvas) if self.backbone else None
        levels, maps = architecture.pyramid(self.layers, image, backbone, self.width, self.channels)
        outputs = np.concatenate([level.reshape(-1, architecture.ANCHOR_OUTPUTS) for level in levels])
        size = scene.width, scene.height
        return NetworkView(maps, ChannelTable(maps), outputs, canvas, size, self.layers, self.head_width)


def network_view(scene: Scene, name: str) -> NetworkView:
    """Return the result of the cascade's network called `name`."""
    view = scene.shared(name)
    if not isinstance(view, NetworkView):
        raise ConfigError(f"the analysis {name!r} must be a network")
    return view
