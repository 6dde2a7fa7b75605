"""The box network's training loop."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cascadekit import InputError, TrainingImage, TrainingSet
from cascadekit.array_files import load_arrays, save_arrays
from cascadekit.boxes import best_matches, clipped
from cascadekit.evaluation import average_recall
from cascadekit.ordering import suppress
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.architecture import ANCHOR_OUTPUTS, NEW_DESIGN, Weights, extra_input
from cascadekit_plugins.networks.backbone_maps import FEATURES, LIKENESS, NEIGHBOURS
from cascadekit_plugins.networks.looks import Runtime
from cascadekit_plugins.networks.lowering import IMAGE
from cascadekit_plugins.networks.schedule import Schedule
from cascadekit_plugins.networks.training import losses
from cascadekit_plugins.networks.training.encoders import PREFIX, pretrained_encoder
from cascadekit_plugins.networks.training.feeding import Feed, Step
from cascadekit_plugins.networks.training.minibatches import Minibatch
from cascadekit_plugins.networks.training.optimiser import Optimiser
from cascadekit_plugins.networks.training.pruning import Surgeon
from cascadekit_plugins.networks.training.quantising import int8_values, ranges
from cascadekit_plugins.networks.training.stream import Stream
from cascadekit_plugins.networks.training.torch_graph import Statistics, TorchGraph, mixed_precision, torch_threads

ENCODER_RATE = 0.4  # of the learning rate, for pretrained layers
FROZEN_STRIDE = 4  # pretrained layers down to this stride stay as they are: they are general, and slow to train
TUNING_FROZEN_STRIDE = 8
DROPPED_FEATURES = 0.2  # with all of a backbone's channels, the network learns its training images by heart
HELD_BACK, MOST_HELD_BACK = 0.03, 100
REPORTS = 10
SAMPLED_BATCHES = 8  # of a round, to measure ranges or curvature
PRUNING_ROUNDS = 8
CHECKPOINT_SECONDS = 60

logger = logging.getLogger("cascadekit")


def fit_network(
    start: Weights | str | None,
    widths: tuple[int, int, int],
    backbone: str | None,
    plan: Schedule,
    data: TrainingSet,
    device: str,
) -> Weights:
    """Train a network from its weights, from a pretrained encoder's name, or from nothing. It can resume."""
    trusted = [image for image in data.images if image.example.trust.max(initial=0) == 1]
    count = 0 if plan.is_tuning else min(int(HELD_BACK * len(trusted)), MOST_HELD_BACK)
    unseen = [trusted[row] for row in np.random.default_rng(data.seed).permutation(len(trusted))[:count]]
    stream = Stream([image for image in data.images if not any(image is other for other in unseen)], backbone, plan)
    if device == "cpu" or not torch.cuda.is_available():
        device = "cuda" if torch.cuda.is_available() else "cpu"
    cores = data.jobs if data.jobs > 0 else joblib.cpu_count()
    weights = _first_weights(start, widths, backbone, data)
    feed = Feed(stream, weights.design, weights.trunk.inputs, data.seed, device != "cpu")
    with torch_threads(1 if feed.is_gpu else max(1, cores // feed.parts)), ThreadPoolExecutor(cores) as pool:
        trainer = _Trainer(weights, feed, device, pool)
        if plan.prune:
            trainer = _Trainer(trainer.pruned(), feed, device, pool)
        trainer.run(data.folder / "checkpoint", unseen, cores)
        return trainer.finished()


def _first_weights(
    start: Weights | str | None, widths: tuple[int, int, int], backbone: str | None, data: TrainingSet
) -> Weights:
    extras = {}
    if backbone is not None:
        extras = {LIKENESS: len(NEIGHBOURS) ** 2, FEATURES: data.images[0].scene().shared(backbone).shape[2]}
    if not isinstance(start, Weights):
        encoder = None if start is None else pretrained_encoder(start, NEW_DESIGN.pixels)
        return architecture.build(NEW_DESIGN, widths, extras, encoder, seed=data.seed)
    if extras and len(start.trunk.inputs) == 1:
        architecture.graft(start.trunk, extras, data.seed)
    known = {name: shape.channels for name, shape in start.trunk.inputs.items() if name != IMAGE}
    if not known.items() <= {extra_input(name): channels for name, channels in extras.items()}.items():
        raise InputError("the network was trained with another backbone, so it cannot start from its weights")
    return start


class _Trainer:
    def __init__(self, weights: Weights, feed: Feed, device: str, pool: ThreadPoolExecutor) -> None:
        self.design, self.feed, self.stream, self.device, self.pool = weights.design, feed, feed.stream, device, pool
        plan, shapes = feed.stream.plan, weights.trunk.shapes()
        stride = TUNING_FROZEN_STRIDE if plan.is_tuning else FROZEN_STRIDE
        frozen = [name for name, shape in shapes.items() if name.startswith(PREFIX) and 0 < shape.stride <= stride]
        self.trunk, self.head = TorchGraph(weights.trunk, device, frozen), TorchGraph(weights.head, device)
        self.trained = self.trunk.trained | self.head.trained
        outer = {f"{name}.weight" for name in (*weights.trunk.outputs[:-1], weights.head.outputs[0], "shape")}
        hidden = [key for key, t in self.trained.items() if t.ndim > 1 and t.shape[-1] > 1 and key not in outer]
        rates = {key: plan.rate * (ENCODER_RATE if key.startswith(PREFIX) else 1) for key in self.trained}
        self.optimiser = Optimiser(self.trained, hidden, rates, plan.decay, feed.steps)
        self.anchors = cache(lambda *size: torch.tensor(architecture.anchors(self.design, *size), device=device))
        self.spread: Callable[..., Iterable[Any]] = map if feed.is_gpu else pool.map

    def run(self, checkpoint: Path, unseen: Sequence[TrainingImage], workers: int) -> None:
        weights = self.trunk.tensors | self.head.tensors
        tensors, steps = weights | self.optimiser.state, self.feed.steps
        starts = [tensor.detach().clone() for tensor in weights.values()]
        done, saved, total, count = self._restore(checkpoint, tensors), time.monotonic(), torch.zeros(()), 0
        numbers = tqdm(range(done, steps), "Network", steps, False, initial=done, unit="step", disable=None)
        for step, parts in zip(numbers, self.feed.run(done, workers, self.pool.map), strict=False):
            if step % self.feed.period == 0 and time.monotonic() - saved >= CHECKPOINT_SECONDS:
                _check(total)
                arrays = {key: tensor.detach().cpu().numpy() for key, tensor in tensors.items()}
                save_arrays({**arrays, "step": np.array(step)}, checkpoint, durable=True)
                saved = time.monotonic()
            total, count = total + self._step(step, parts), count + 1
            if (step + 1) * REPORTS // steps > step * REPORTS // steps:
                _check(total)
                recall = f", AR@100 {self._recall(unseen):.3f} on {len(unseen)} held-back images" if unseen else ""
                logger.info("Network: step %d of %d, loss %.3f%s", step + 1, steps, total / count, recall)
                total, count = torch.zeros(()), 0
        with torch.no_grad():
            torch._foreach_lerp_(list(weights.values()), starts, self.stream.plan.retained)

    def pruned(self) -> Weights:
        """Return the network without the channels that these views need least."""
        trunk, head = Surgeon(self.trunk.graph), Surgeon(self.head.graph)
        rounds = range(min(PRUNING_ROUNDS, -(-self.feed.steps // self.feed.period)))
        for index, batch in enumerate(chain.from_iterable(map(self._sample, rounds))):
            inputs = self._inputs(batch)
            inputs[IMAGE].requires_grad_()  # or the frozen layers would have no gradients
            values = self.trunk.run(inputs)
            loss, judged = self._loss(values, batch, self._generator([3, index]))
            trunk.watch(values, loss)
            head.watch(judged, loss)
        return Weights(self.design, trunk.pruned(self.stream.plan.prune), head.pruned(self.stream.plan.prune))

    def finished(self) -> Weights:
        """Return the weights, in float16 and with their ranges."""
        weights = self._weights()
        weights.trunk.arrays |= ranges(self._values(), [*int8_values(weights.trunk), "pooled"])
        weights.head.arrays["pooled.range"] = weights.trunk.arrays.pop("pooled.range")
        return weights

    def _step(self, step: int, parts: Step) -> Tensor:
        results = list(self.spread(self._gradients, parts, [(1, step, index) for index in range(len(parts))]))
        for _, _, statistics in results:
            self.trunk.absorb(statistics)
        first, *others = (list(gradients) for _, gradients, _ in results)
        for other in others:
            torch._foreach_add_(first, other)
        self.optimiser.step(dict(zip(self.trained, first, strict=True)), step, self.spread)
        return torch.stack([loss for loss, _, _ in results]).mean()

    def _gradients(self, batch: Minibatch, key: Sequence[int]) -> tuple[Tensor, Sequence[Tensor], Statistics]:
        batch, generator, statistics = batch.to(self.device), self._generator(key), Statistics()
        inputs = self._inputs(batch)
        if (features := inputs.get(extra_input(FEATURES))) is not None:
            chances = torch.rand((*features.shape[:2], 1, 1), generator=generator, device=self.device)
            features *= (chances >= DROPPED_FEATURES) / (1 - DROPPED_FEATURES)
        with mixed_precision(torch.device(self.device)):
            # A few images' own statistics would undo what the layers have learned.
            values = self.trunk.run(inputs, None if self.stream.plan.is_tuning else statistics)
        loss = self._loss(values, batch, generator)[0]
        return loss.detach(), torch.autograd.grad(loss, list(self.trained.values())), statistics

    def _loss(
        self, values: Mapping[str, Tensor], batch: Minibatch, generator: torch.Generator
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss of the trunk's values, and the head's values."""
        outputs, boxes, rows = self._head_inputs(values, batch, generator)
        with mixed_precision(torch.device(self.device)):
            judged = self.head.run(rows)
        loss = losses.anchor_loss(outputs, self._anchors(batch), batch.targets)
        return loss + losses.head_loss(judged[self.head.graph.outputs[0]].float(), boxes, batch.targets), judged

    def _sample(self, number: int) -> list[Minibatch]:
        return [
            batch.to(self.device) for step in self.feed.round(number, self.pool.map, SAMPLED_BATCHES) for batch in step
        ]

    def _generator(self, key: Sequence[int]) -> torch.Generator:
        seed = np.random.SeedSequence([self.feed.seed, *key]).generate_state(1)
        return torch.Generator(self.device).manual_seed(int(seed[0]))

    def _anchors(self, batch: Minibatch) -> Tensor:
        _, height, width, _ = batch.inputs[IMAGE].shape
        return self.anchors(width, height)

    def _inputs(self, batch: Minibatch) -> dict[str, Tensor]:
        inputs = {name: tensor.float().permute(0, 3, 1, 2) for name, tensor in batch.inputs.items()}
        inputs[IMAGE].sub_(self.design.pixels[0]).div_(self.design.pixels[1])
        return inputs

    def _head_inputs(
        self, values: Mapping[str, Tensor], batch: Minibatch, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Return the anchors' outputs, boxes drawn from those, and what the head reads of them."""
        *levels, maps = (values[name] for name in self.trunk.graph.outputs)
        outputs = torch.cat([x.permute(0, 2, 3, 1).reshape(len(maps), -1, ANCHOR_OUTPUTS) for x in levels], 1).float()
        boxes = losses.practice_boxes(outputs.detach(), self._anchors(batch), batch.targets, generator)
        pooled = losses.pool(maps, boxes, self.design.knots, values[IMAGE].shape[3] / maps.shape[3])
        return outputs, boxes, {"pooled": pooled, "sides": losses.box_shapes(boxes, self.design.shape_unit)}

    def _values(self) -> Iterator[dict[str, Tensor]]:
        for index, batch in enumerate(self._sample(0)):
            with torch.no_grad():
                values = self.trunk.run(self._inputs(batch))
                values |= self._head_inputs(values, batch, self._generator([2, index]))[2]
            yield values

    def _weights(self) -> Weights:
        return Weights(self.design, self.trunk.exported(np.float16), self.head.exported(np.float16))

    def _recall(self, images: Sequence[TrainingImage]) -> float:
        """Return the AR@100 of the anchors' boxes after NMS."""
        runtime, name = Runtime(self._weights()), self.stream.backbone

        def overlaps(image: TrainingImage) -> np.ndarray:
            scene = image.scene()
            (view,) = runtime.views([scene.image], [scene.shared(name) if name else None], self.stream.plan.sides)
            boxes, logits = view.best_boxes(500, 500)
            boxes = clipped(boxes[suppress(boxes, logits, 0.7, 100)], scene.width, scene.height)
            return best_matches(image.boxes[image.example.trust == 1], boxes)[0]

        return average_recall(np.concatenate(list(self.pool.map(overlaps, images))))

    @torch.no_grad()
    def _restore(self, checkpoint: Path, tensors: Mapping[str, Tensor]) -> int:
        if (arrays := load_arrays(checkpoint)) is None:
            return 0
        for key, tensor in tensors.items():
            tensor.copy_(torch.from_numpy(arrays[key]))
        return int(arrays["step"])


def _check(loss: Tensor) -> None:
    if not loss.isfinite():
        raise InputError("the network's training diverged: lower its `rate`")
