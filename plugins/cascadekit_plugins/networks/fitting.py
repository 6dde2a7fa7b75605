"""The box network's training loop."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cascadekit import Floats, TrainingSet
from cascadekit.files import atomic_path
from cascadekit_plugins.networks import architecture, losses
from cascadekit_plugins.networks.torch_layers import Descent, TorchLayers, mixed_precision, torch_threads
from cascadekit_plugins.networks.view_store import ViewStore
from cascadekit_plugins.networks.views import View

if TYPE_CHECKING:
    from cascadekit_plugins.analyses.network import Network

BATCH_SIZE = 12
SCORE_PRIOR = -5.0  # nearly every anchor is background


def fit_network(network: "Network", data: TrainingSet) -> dict[str, Floats]:
    """Train and return the weights. The state is saved after each epoch, and training goes on from there."""
    store = ViewStore(data, network.side, network.backbone)
    with torch_threads(data.jobs):
        return _descend(network, store, data)


def _descend(network: "Network", store: ViewStore, data: TrainingSet) -> dict[str, Floats]:
    layers, rng = TorchLayers(data.seed), np.random.default_rng(data.seed)
    _loss(layers, [store.view(0, True, rng)], network, rng)  # creates the layers
    outputs = [name for name in layers.weights if name.startswith("anchors")]
    for name in outputs:
        layers.biases[name].data[:: architecture.ANCHOR_OUTPUTS] = SCORE_PRIOR
    steps = len(_batches(store.is_landscape, rng))
    descent = Descent(layers, [*outputs, "verdict", "shape"], network.rate, network.decay, steps * network.epochs)
    parts: list[torch.nn.Module | torch.optim.Optimizer] = [layers, *descent.optimisers]
    checkpoint, done = data.folder / "checkpoint", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for epoch in tqdm(range(done, network.epochs), "Network", leave=False, unit="epoch", disable=None):
        rng = np.random.default_rng([data.seed, epoch])
        for step, batch in enumerate(_batches(store.is_landscape, rng), epoch * steps):
            views = [store.view(index, store.is_landscape[index], rng) for index in batch]
            descent.step(_loss(layers, views, network, rng), step)
        with atomic_path(checkpoint) as temporary, temporary.open("wb") as file:
            torch.save([epoch + 1, *(part.state_dict() for part in parts)], file)
    return layers.export()


def _batches(landscape: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffle the images into batches of one orientation, which can share a canvas."""
    batches: list[np.ndarray] = []
    for group in (np.flatnonzero(landscape), np.flatnonzero(~landscape)):
        if len(group):
            batches += np.array_split(rng.permutation(group), -(-len(group) // BATCH_SIZE))
    return [batches[index] for index in rng.permutation(len(batches))]


def _loss(layers: TorchLayers, views: Sequence[View], network: "Network", rng: np.random.Generator) -> Tensor:
    truths = [view.boxes for view in views]
    anchors = architecture.anchors(*views[0].size)
    images = _channels_first(architecture.normalise(np.stack([view.pixels for view in views])))
    given = [view.backbone for view in views if view.backbone is not None]
    backbone = _channels_first(np.stack(given)) if given else None
    with mixed_precision():
        levels, maps = architecture.pyramid(layers, images, backbone, network.width, network.channels)
        outputs = torch.cat([level.reshape(len(views), -1, architecture.ANCHOR_OUTPUTS) for level in levels], 1).float()
        predicted = zip(outputs.detach().numpy(), truths, strict=True)
        boxes = np.stack([losses.practice_boxes(rows, anchors, truth, rng) for rows, truth in predicted])
        judging = losses.head_loss(layers, maps, boxes, truths, network.head_width)
        return losses.anchor_loss(outputs, anchors, truths) + judging


def _channels_first(maps: Floats) -> Tensor:
    return torch.from_numpy(maps).permute(0, 3, 1, 2)
