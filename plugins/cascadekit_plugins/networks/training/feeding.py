"""Feeds the trainer: from threads on a processor, and from worker processes when a GPU is to be kept busy."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader

from cascadekit_plugins.networks.architecture import Design, anchors
from cascadekit_plugins.networks.training.minibatches import Minibatch, minibatch
from cascadekit_plugins.networks.training.stream import PICTURES, Stream

ECHOES = 2  # views of each picture that is read; twice as many with a slow backbone, and again with a fast GPU
CPU_BATCH, CPU_PARTS = 8, 2  # a step's parts run on a thread each, which scales better than threads in each operation
GPU_BATCHES = 16, 32, 48, 96
GPU_STEPS = 4000  # a larger batch is taken if it leaves so many steps
MIXED_ROUNDS = 8  # on a GPU one batch holds most of a round's pictures, so successive ones come from different rounds

Step = list[Minibatch]


@dataclass(frozen=True)
class Feed:
    """A training's steps, made a round of pictures at a time. Each round depends on the seed and its number alone."""

    stream: Stream
    design: Design
    inputs: Collection[str]
    seed: int
    is_gpu: bool

    @property
    def parts(self) -> int:
        """The minibatches in a step."""
        return 1 if self.is_gpu else CPU_PARTS

    @property
    def batch(self) -> int:
        """The views in a minibatch. A short training keeps small ones, or it would take too few steps."""
        fitting = [size for size in GPU_BATCHES if size * GPU_STEPS <= self.stream.plan.views]
        return max(fitting, default=GPU_BATCHES[0]) if self.is_gpu else CPU_BATCH

    @property
    def steps(self) -> int:
        """The length of the training."""
        return max(1, round(self.stream.plan.views / (self.parts * self.batch)))

    @property
    def period(self) -> int:
        """A training can resume at any multiple of so many steps."""
        return self._round_steps * self._mixed

    def run(self, first: int, workers: int, spread: Callable[..., Iterable[Any]]) -> Iterator[Step]:
        """Yield the steps from number `first` on, and perhaps a few more. `spread` maps over threads."""
        numbers = range(first // self._round_steps, -(-self.steps // self.period) * self._mixed)
        rounds: Iterable[list[Step]] = (self.round(number, spread) for number in numbers)
        if self._mixed > 1 and workers > 1 and self._can_fork():
            rounds = DataLoader(
                self,  # type: ignore[arg-type]
                batch_size=None,
                sampler=numbers,
                num_workers=workers,
                pin_memory=True,
                worker_init_fn=lambda _: cv2.setNumThreads(0),
                multiprocessing_context="fork",
                prefetch_factor=2,
            )
        for group in batched(rounds, self._mixed, strict=True):
            yield from chain.from_iterable(zip(*group, strict=True))

    def round(self, number: int, spread: Callable[..., Iterable[Any]], most: int | None = None) -> list[Step]:
        """Return the steps of one round, or its first `most` minibatches."""
        pictures = self.stream.pictures([self.seed, 0, number], spread)
        pictures = [pictures[row] for row in np.random.default_rng([self.seed, number]).permutation(len(pictures))]

        def made(index: int) -> Minibatch:
            rng = np.random.default_rng([self.seed, 1, number, index])
            views = self.stream.batch(pictures, index * self.batch, self.batch, rng)
            return minibatch(views, anchors(self.design, *views[0].size), self.inputs)

        minibatches = spread(made, range(self._round_steps * self.parts)[:most])
        return list(map(list, batched(minibatches, self.parts, strict=True)))

    def __getitem__(self, number: int) -> list[Step]:
        return self.round(number, map)

    @property
    def _round_steps(self) -> int:
        echoes = ECHOES * (2 if self.stream.backbone else 1) * (2 if self._mixed > 1 else 1)
        return echoes * PICTURES // (self.parts * self.batch)

    @property
    def _mixed(self) -> int:
        return MIXED_ROUNDS if self.batch > GPU_BATCHES[0] else 1

    def _can_fork(self) -> bool:
        backbone = self.stream.images[0].cascade.analyses.get(self.stream.backbone or "")
        return sys.platform == "linux" and getattr(backbone, "device", "cpu") == "cpu"  # CUDA does not survive a fork
