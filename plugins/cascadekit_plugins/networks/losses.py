"""What the box network is trained to do: score and move its anchors, then score and move any box."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit import Floats
from cascadekit.boxes import best_matches, overlaps
from cascadekit_plugins.networks import architecture
from cascadekit_plugins.networks.shifts import LEAST_OVERLAP, SHIFT_UNIT, quality, shifted, shifts_between
from cascadekit_plugins.networks.torch_layers import TorchLayers, placing_errors
from cascadekit_plugins.networks.views import View

JITTERED_BOXES = 32
PREDICTED_BOXES = 96


def anchor_loss(outputs: Tensor, anchors: Floats, views: Sequence[View]) -> Tensor:
    """Teach anchors near an object to move onto it, and every anchor to predict how well it will."""
    images, rows, targets, owners = [], [], [], []
    truths = [view.boxes for view in views]
    for image, truth in enumerate(truths):
        if not len(truth):
            continue
        overlap = overlaps(truth, anchors)
        # Objects that no anchor fits, mostly tiny ones, still get their nearest anchors.
        needed = np.minimum(LEAST_OVERLAP, 0.75 * overlap.max(axis=1, keepdims=True))
        near = np.flatnonzero((overlap > needed).any(axis=0))
        owner = (overlap[:, near] / np.maximum(needed, 1e-6)).argmax(axis=0)
        images.append(np.full(len(near), image))
        rows.append(near)
        targets.append(truth[owner])
        owners.append(owner + sum(map(len, truths[:image])))
    wanted = np.zeros(outputs.shape[:2], np.float32)
    if not rows:
        return functional.binary_cross_entropy_with_logits(outputs[..., 0], torch.from_numpy(wanted))
    index = np.concatenate(images), np.concatenate(rows)
    start, target = anchors[index[1]], np.concatenate(targets)
    owner = np.concatenate(owners)
    trust = np.concatenate([view.trust for view in views])[owner]
    share = torch.from_numpy(trust * np.bincount(owner)[owner] ** -0.5).float()
    moves = outputs[torch.from_numpy(index[0]), torch.from_numpy(index[1]), 1:]
    reached = _paired_overlaps(shifted(start, moves.detach().numpy()), target)
    best = np.zeros(owner.max() + 1, np.float32)
    np.maximum.at(best, owner, reached)
    # Measured against the object's best anchor, so that the rough boxes on a tiny object still stand out.
    wanted[index] = trust * best[owner] * quality(reached / np.maximum(best[owner], 1e-6)) ** 2
    scoring = functional.binary_cross_entropy_with_logits(outputs[..., 0], torch.from_numpy(wanted), reduction="sum")
    error = (moves - torch.from_numpy(shifts_between(start, target))).abs().mean(dim=1)
    return scoring / len(start) + (error * share).sum() / share.sum()


def head_loss(layers: TorchLayers, maps: Tensor, boxes: Floats, views: Sequence[View], width: int) -> Tensor:
    """Teach the head each box's quality, and the shifts that would put it on its object."""
    shapes = torch.from_numpy(architecture.box_shapes(boxes))
    verdict = architecture.head(layers, pool(maps, boxes), shapes, width)[0].float()
    (overlap, trust), shifts = np.zeros((2, *boxes.shape[:2]), np.float32), np.zeros_like(boxes)
    for image, view in enumerate(views):
        if len(view.boxes):
            overlap[image], owner = best_matches(boxes[image], view.boxes)
            trust[image], shifts[image] = view.trust[owner], shifts_between(boxes[image], view.boxes[owner])
    scoring = functional.binary_cross_entropy_with_logits(verdict[..., 0], torch.from_numpy(trust * quality(overlap)))
    weight = torch.from_numpy(trust * overlap * (overlap > LEAST_OVERLAP))
    placing = placing_errors(verdict[..., 1:], torch.from_numpy(shifts))
    return 3 * scoring + (placing * weight).sum() / weight.sum().clamp(min=1)


def practice_boxes(outputs: Floats, anchors: Floats, truth: Floats, rng: np.random.Generator) -> Floats:
    """Draw boxes for the head: the anchors' predictions, likelier when scored higher, and shaken objects."""
    jittered = JITTERED_BOXES if len(truth) else 0
    count = JITTERED_BOXES + PREDICTED_BOXES - jittered
    chance = np.cumsum(np.exp(0.8 * np.minimum(outputs[:, 0], 0)), dtype=np.float64)
    drawn = np.searchsorted(chance, rng.random(count) * chance[-1])
    objects = truth[rng.integers(max(len(truth), 1), size=jittered)]
    boxes = np.concatenate([shifted(anchors[drawn], outputs[drawn, 1:]), objects])
    amount = np.concatenate([rng.uniform(0, 0.08, count), rng.uniform(0.02, 0.22, jittered)]) / SHIFT_UNIT
    boxes = shifted(boxes, (rng.normal(size=boxes.shape) * amount[:, None]).astype(np.float32))
    clipped: Floats = np.clip(boxes, 0, anchors.max(axis=0)[[2, 3, 2, 3]])
    return clipped


def pool(maps: Tensor, boxes: Floats) -> Tensor:
    """Average (images, channels, rows, columns) maps in the head's cells, differentiably."""
    table = functional.pad(maps.float().contiguous().cumsum(2).cumsum(3), (1, 0, 1, 0))
    corners = torch.from_numpy(boxes)[..., None] / architecture.MAP_STRIDE
    sides = (corners[:, :, 2:] - corners[:, :, :2]).clamp(min=1 / architecture.MAP_STRIDE)
    x, y = (corners[:, :, :2] + sides * torch.tensor(architecture.HEAD_KNOTS)).unbind(2)
    points = torch.broadcast_tensors(x[..., None, :] / maps.shape[3], y[..., :, None] / maps.shape[2])
    grid = torch.stack(points, dim=-1).flatten(2, 3) * 2 - 1
    sums = functional.grid_sample(table, grid, padding_mode="border", align_corners=True)
    sums = sums.permute(0, 2, 3, 1).unflatten(2, (x.shape[-1], x.shape[-1])).contiguous()
    cell_areas = y.diff()[..., :, None, None] * x.diff()[..., None, :, None]
    pooled: Tensor = (sums.diff(dim=2).diff(dim=3) / cell_areas).flatten(2)
    return pooled


def _paired_overlaps(a: Floats, b: Floats) -> Floats:
    shared = np.maximum(np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]), 0).prod(axis=1)
    union = (a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1) - shared
    overlap: Floats = shared / np.maximum(union, 1e-6)
    return overlap
