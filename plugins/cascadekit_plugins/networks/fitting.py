"""The box network's training loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cascadekit import Floats, TrainingSet
from cascadekit.files import atomic_path
from cascadekit.parallel import map_images
from cascadekit_plugins.networks import architecture, losses
from cascadekit_plugins.networks.backbone_maps import FEATURES, LIKENESS, network_inputs
from cascadekit_plugins.networks.descent import Descent
from cascadekit_plugins.networks.discovery import likeliest, new_objects
from cascadekit_plugins.networks.torch_layers import TorchLayers, mixed_precision, torch_threads
from cascadekit_plugins.networks.view_store import ViewStore
from cascadekit_plugins.networks.views import View

if TYPE_CHECKING:
    from cascadekit_plugins.analyses.network import Network

BATCH_SIZE = 12
DROPPED_FEATURES = 0.25  # with all of a backbone's channels, the network learns its training images by heart
SCORE_PRIOR = -5.0  # nearly every anchor is background


def fit_network(network: "Network", data: TrainingSet) -> dict[str, Floats]:
    """Train and return the weights. The state is saved after each epoch, and training goes on from there."""
    training = _Training(network, data, ViewStore(data, network.side, network.backbone), TorchLayers(data.seed))
    with torch_threads(data.jobs):
        if (discovery := network.discovery) is not None:
            scout = replace(network)
            scout.state = training.descend("Scout", discovery.epochs, [LIKENESS])
            search = partial(_search, scout, training.store)
            found = list(map_images(search, range(len(data.images)), data.jobs, "Unlabelled objects"))
            training.store.add_objects(likeliest(found, discovery.objects), discovery.trust)
        return training.descend("Network", network.epochs, network.inputs)


def _search(scout: "Network", store: ViewStore, index: int) -> tuple[Floats, Floats]:
    views = (store.read(kind, index) for kind in ("plain", "mirror"))
    return new_objects(lambda view: scout.view(view.pixels, view.backbone, [LIKENESS]), *views)


@dataclass
class _Training:
    network: "Network"
    data: TrainingSet
    store: ViewStore
    layers: TorchLayers

    def descend(self, stage: str, epochs: int, inputs: Sequence[str]) -> dict[str, Floats]:
        """Train the layers on from where they are, with these inputs from the backbone."""
        network, store, layers = self.network, self.store, self.layers
        rng, is_new = np.random.default_rng(self.data.seed), not layers.weights
        self._loss([store.view(0, True, rng)], inputs, rng)  # creates the layers that are missing
        outputs = [name for name in layers.weights if name.startswith("anchors")]
        for name in outputs if is_new else ():
            layers.biases[name].data[:: architecture.ANCHOR_OUTPUTS] = SCORE_PRIOR
        steps = len(_batches(store.is_landscape, rng))
        descent = Descent(layers, [*outputs, "verdict", "shape"], network.rate, network.decay, steps * epochs)
        parts: list[torch.nn.Module | torch.optim.Optimizer] = [layers, *descent.optimisers]
        checkpoint, done = self.data.folder / f"{stage}.checkpoint", 0
        if checkpoint.exists():
            done, *states = torch.load(checkpoint, weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        for epoch in tqdm(range(done, epochs), stage, leave=False, unit="epoch", disable=None):
            rng = np.random.default_rng([self.data.seed, epoch])
            for step, batch in enumerate(_batches(store.is_landscape, rng), epoch * steps):
                views = [store.view(index, store.is_landscape[index], rng) for index in batch]
                descent.step(self._loss(views, inputs, rng), step)
            with atomic_path(checkpoint) as temporary, temporary.open("wb") as file:
                torch.save([epoch + 1, *(part.state_dict() for part in parts)], file)
        return layers.export()

    def _loss(self, views: Sequence[View], inputs: Sequence[str], rng: np.random.Generator) -> Tensor:
        network, anchors = self.network, architecture.anchors(*views[0].size)
        images = _channels_first(architecture.normalise(np.stack([view.pixels for view in views])))
        given = [network_inputs(view.backbone, inputs) for view in views if view.backbone is not None]
        extras = {name: _channels_first(np.stack([own[name] for own in given])) for name in inputs if given}
        if FEATURES in extras:
            is_kept = rng.random((*extras[FEATURES].shape[:2], 1, 1)) >= DROPPED_FEATURES
            extras[FEATURES] *= torch.from_numpy(is_kept / np.float32(1 - DROPPED_FEATURES))
        with mixed_precision():
            levels, maps = architecture.pyramid(self.layers, images, extras, network.width, network.channels)
            outputs = torch.cat([level.reshape(len(views), -1, architecture.ANCHOR_OUTPUTS) for level in levels], 1)
            outputs = outputs.float()
            predicted = zip(outputs.detach().numpy(), views, strict=True)
            boxes = np.stack([losses.practice_boxes(rows, anchors, view.boxes, rng) for rows, view in predicted])
            judging = losses.head_loss(self.layers, maps, boxes, views, network.head_width)
            return losses.anchor_loss(outputs, anchors, views) + judging


def _batches(landscape: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Shuffle the images into batches of one orientation, which can share a canvas."""
    batches: list[np.ndarray] = []
    for group in (np.flatnonzero(landscape), np.flatnonzero(~landscape)):
        if len(group):
            batches += np.array_split(rng.permutation(group), -(-len(group) // BATCH_SIZE))
    return [batches[index] for index in rng.permutation(len(batches))]


def _channels_first(maps: Floats) -> Tensor:
    return torch.from_numpy(maps).permute(0, 3, 1, 2)
