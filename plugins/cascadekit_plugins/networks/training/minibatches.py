"""Turns views into tensors, with all the work of the loss that does not depend on the network."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cascadekit import Floats, Indices
from cascadekit.boxes import inside, overlaps
from cascadekit_plugins.networks.backbone_maps import trunk_inputs
from cascadekit_plugins.networks.lowering import IMAGE
from cascadekit_plugins.networks.shifts import LEAST_OVERLAP
from cascadekit_plugins.networks.training.views import View

IGNORED_SHARE = 0.6  # a box with more of its area in an ignored region is no background


class Targets(NamedTuple):
    """The objects of some views, padded with empty boxes, and the anchors that are near them.

    Attributes:
        boxes: (views, objects, 4), and `trust` their weights. A view's own come first, and `counts` says how many.
        ignored: (views, regions, 4).
        is_counted: (views, anchors), false for those in an ignored region that are near no object.
        places: The anchors near an object, numbered through all views.
        owners: That object for each, numbered likewise.
        fits: Their IoU, as a share of that of the object's best anchor.
    """

    boxes: Tensor
    trust: Tensor
    counts: Tensor
    ignored: Tensor
    is_counted: Tensor
    places: Tensor
    owners: Tensor
    fits: Tensor


class Minibatch(NamedTuple):
    """The trunk's inputs as (views, rows, columns, channels), and what it should find in them."""

    inputs: dict[str, Tensor]
    targets: Targets

    def to(self, device: str) -> Minibatch:
        """Return it on a device, without waiting for the copy."""
        inputs = {name: tensor.to(device, non_blocking=True) for name, tensor in self.inputs.items()}
        return Minibatch(inputs, Targets(*(tensor.to(device, non_blocking=True) for tensor in self.targets)))


def minibatch(views: Sequence[View], anchors: Floats, wanted: Collection[str]) -> Minibatch:
    """Stack views of one size. `wanted` names the trunk's inputs."""
    inputs = {IMAGE: torch.from_numpy(np.stack([view.pixels for view in views]))}
    extras = [trunk_inputs(np.ascontiguousarray(view.backbone), wanted) for view in views if view.backbone is not None]
    for name in extras[0] if extras else ():
        inputs[name] = torch.stack([torch.from_numpy(own[name]).bfloat16() for own in extras])
    return Minibatch(inputs, targets(views, anchors))


def targets(views: Sequence[View], anchors: Floats) -> Targets:
    """Match the views' objects with anchors."""
    boxes, matches = _padded([view.boxes for view in views]), []
    is_counted = np.ones((len(views), len(anchors)), bool)
    for index, view in enumerate(views):
        if len(view.ignored):
            is_counted[index] = ~inside(anchors, view.ignored, IGNORED_SHARE)
        rows, owners, fits = _candidates(view.boxes, anchors)
        is_counted[index, rows] = True
        matches.append((index * len(anchors) + rows, index * boxes.shape[1] + owners, fits))
    trust, ignored = _padded([view.trust for view in views]), _padded([view.ignored for view in views])
    counts = np.array([len(view.boxes) for view in views])
    matched = map(np.concatenate, zip(*matches, strict=True))
    return Targets(*map(torch.from_numpy, (boxes, trust, counts, ignored, is_counted, *matched)))


def _candidates(truth: Floats, anchors: Floats) -> tuple[Indices, Indices, Floats]:
    table = overlaps(truth, anchors)
    best = np.maximum(table.max(axis=1, keepdims=True), 1e-6)
    # Objects that no anchor fits, mostly tiny or thin ones, still get their nearest anchors.
    owners, rows = np.divmod(np.flatnonzero(table > np.minimum(LEAST_OVERLAP, 0.7 * best)), len(anchors))
    fits = table[owners, rows] / best[owners, 0]
    order = np.argsort(-fits, kind="stable")
    kept = order[np.unique(rows[order], return_index=True)[1]]
    return rows[kept], owners[kept], fits[kept]


def _padded(parts: Sequence[Floats]) -> Floats:
    padded = np.zeros((len(parts), max(1, *map(len, parts)), *parts[0].shape[1:]), np.float32)
    for row, part in zip(padded, parts, strict=True):
        row[: len(part)] = part
    return padded
