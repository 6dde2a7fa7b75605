"""The box network's training loop."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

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
from cascadekit_plugins.networks.backbone_maps import FEATURES, LIKENESS, NEIGHBOURS, trunk_inputs
from cascadekit_plugins.networks.looks import Runtime
from cascadekit_plugins.networks.lowering import IMAGE
from cascadekit_plugins.networks.schedule import Schedule
from cascadekit_plugins.networks.training import losses
from cascadekit_plugins.networks.training.encoders import PREFIX, pretrained_encoder
from cascadekit_plugins.networks.training.optimiser import Optimiser
from cascadekit_plugins.networks.training.quantising import int8_values, ranges
from cascadekit_plugins.networks.training.stream import BATCH, PICTURES, Stream
from cascadekit_plugins.networks.training.torch_graph import Statistics, TorchGraph, mixed_precision, torch_threads
from cascadekit_plugins.networks.training.views import View

HALVES = 2  # a step's batches, each on a thread of its own: that scales better than threads inside each operation
ECHOES = 2  # views of each picture that is read, and twice as many with a backbone, which is slow
ENCODER_RATE = 0.4  # of the learning rate, for pretrained layers
FROZEN_STRIDE = 4  # pretrained layers down to this stride stay as they are: they are general, and slow to train
DROPPED_FEATURES = 0.2  # with all of a backbone's channels, the network learns its training images by heart
HELD_BACK, MOST_HELD_BACK = 0.03, 100
REPORTS = 10
RANGE_BATCHES = 8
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
    with torch_threads(max(1, cores // HALVES)), ThreadPoolExecutor(cores) as pool:
        trainer = _Trainer(_first_weights(start, widths, backbone, data), stream, data.seed, device, pool)
        trainer.run(data.folder / "checkpoint", unseen)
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
    def __init__(self, weights: Weights, stream: Stream, seed: int, device: str, pool: ThreadPoolExecutor) -> None:
        self.design, self.stream, self.seed, self.device, self.pool = weights.design, stream, seed, device, pool
        plan, shapes = stream.plan, weights.trunk.shapes()
        frozen = [
            name for name, shape in shapes.items() if name.startswith(PREFIX) and 0 < shape.stride <= FROZEN_STRIDE
        ]
        self.trunk, self.head = TorchGraph(weights.trunk, device, frozen), TorchGraph(weights.head, device)
        self.trained = self.trunk.trained | self.head.trained
        outer = {f"{name}.weight" for name in (*weights.trunk.outputs[:-1], weights.head.outputs[0], "shape")}
        hidden = [key for key, t in self.trained.items() if t.ndim > 1 and t.shape[-1] > 1 and key not in outer]
        rates = {key: plan.rate * (ENCODER_RATE if key.startswith(PREFIX) else 1) for key in self.trained}
        self.steps = max(1, round(plan.views / (HALVES * BATCH)))
        self.round_steps = ECHOES * (2 if stream.backbone else 1) * PICTURES // (HALVES * BATCH)
        self.optimiser = Optimiser(self.trained, hidden, rates, plan.decay, self.steps)
        self.pictures: list[View] = []

    def run(self, checkpoint: Path, unseen: Sequence[TrainingImage]) -> None:
        tensors = self.trunk.tensors | self.head.tensors | self.optimiser.state
        done, saved, recent = self._restore(checkpoint, tensors), time.monotonic(), []
        for step in tqdm(
            range(done, self.steps), "Network", self.steps, False, initial=done, unit="step", disable=None
        ):
            if step % self.round_steps == 0:
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    arrays = {key: tensor.detach().cpu().numpy() for key, tensor in tensors.items()}
                    save_arrays({**arrays, "step": np.array(step)}, checkpoint, durable=True)
                    saved = time.monotonic()
                self._draw_pictures(step)
            recent.append(self._step(step))
            if (step + 1) * REPORTS // self.steps > step * REPORTS // self.steps:
                recall = f", AR@100 {self._recall(unseen):.3f} on {len(unseen)} held-back images" if unseen else ""
                logger.info("Network: step %d of %d, loss %.3f%s", step + 1, self.steps, np.mean(recent), recall)
                recent.clear()

    def finished(self) -> Weights:
        """Return the weights, in float16 and with their ranges."""
        weights = self._weights()
        weights.trunk.arrays |= ranges(self._values(), [*int8_values(weights.trunk), "pooled"])
        weights.head.arrays["pooled.range"] = weights.trunk.arrays.pop("pooled.range")
        return weights

    def _draw_pictures(self, step: int) -> None:
        pictures = self.stream.pictures([self.seed, 0, step], self.pool.map)
        self.pictures = [pictures[row] for row in np.random.default_rng([self.seed, step]).permutation(len(pictures))]

    def _step(self, step: int) -> float:
        results = list(self.pool.map(partial(self._gradients, step), range(HALVES)))
        loss = float(np.mean([loss for loss, _, _ in results]))
        if not np.isfinite(loss):
            raise InputError("the network's training diverged: lower its `rate`")
        for _, _, statistics in results:
            self.trunk.absorb(statistics)
        first, *others = (list(gradients) for _, gradients, _ in results)
        for other in others:
            torch._foreach_add_(first, other)
        self.optimiser.step(dict(zip(self.trained, first, strict=True)), step, self.pool.map)
        return loss

    def _gradients(self, step: int, half: int) -> tuple[float, Sequence[Tensor], Statistics]:
        rng, statistics = np.random.default_rng([self.seed, 1, step, half]), Statistics()
        views = self.stream.batch(self.pictures, (step * HALVES + half) * BATCH, rng)
        with mixed_precision(torch.device(self.device)):
            # A few images' own statistics would undo what the layers have learned.
            values = self.trunk.run(self._inputs(views, rng), None if self.stream.plan.is_tuning else statistics)
            outputs, boxes, rows = self._head_inputs(values, views, rng)
            verdicts = self.head.outputs(rows)[0].float()
        loss = losses.anchor_loss(outputs, architecture.anchors(self.design, *views[0].size), views)
        loss = loss + losses.head_loss(verdicts, boxes, views)
        return loss.item(), torch.autograd.grad(loss, list(self.trained.values())), statistics

    def _inputs(self, views: Sequence[View], rng: np.random.Generator | None) -> dict[str, Tensor]:
        def planes(maps: Sequence[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.stack(maps)).to(self.device).float().permute(0, 3, 1, 2)

        inputs = {
            IMAGE: planes([view.pixels for view in views]).sub_(self.design.pixels[0]).div_(self.design.pixels[1])
        }
        maps = [np.ascontiguousarray(view.backbone) for view in views if view.backbone is not None]
        extras = [trunk_inputs(own, self.trunk.graph.inputs) for own in maps]
        inputs |= {name: planes([own[name] for own in extras]) for name in (extras[0] if extras else ())}
        if rng is not None and (features := inputs.get(extra_input(FEATURES))) is not None:
            is_kept = rng.random((*features.shape[:2], 1, 1)) >= DROPPED_FEATURES
            features *= torch.from_numpy(is_kept / np.float32(1 - DROPPED_FEATURES)).to(self.device)
        return inputs

    def _head_inputs(
        self, values: Mapping[str, Tensor], views: Sequence[View], rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray, dict[str, Tensor]]:
        """Return the anchors' outputs, boxes drawn from those, and what the head reads of them."""
        *levels, maps = (values[name] for name in self.trunk.graph.outputs)
        outputs = torch.cat([x.permute(0, 2, 3, 1).reshape(len(views), -1, ANCHOR_OUTPUTS) for x in levels], 1).float()
        anchors = architecture.anchors(self.design, *views[0].size)
        predicted = zip(outputs.detach().cpu().numpy(), views, strict=True)
        boxes = np.stack([losses.practice_boxes(rows, anchors, view.boxes, rng) for rows, view in predicted])
        pooled = losses.pool(maps, boxes, self.design.knots, views[0].size[0] / maps.shape[3])
        sides = torch.from_numpy(self.design.box_shapes(boxes)).to(self.device)
        return outputs, boxes, {"pooled": pooled, "sides": sides}

    def _values(self) -> Iterator[dict[str, Tensor]]:
        rng = np.random.default_rng([self.seed, 2])
        for index in range(min(RANGE_BATCHES, self.steps)):
            views = self.stream.batch(self.pictures, index * BATCH, rng)
            with torch.no_grad():
                values = self.trunk.run(self._inputs(views, None))
                values |= self._head_inputs(values, views, rng)[2]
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
