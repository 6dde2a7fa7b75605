"""What the box network is trained to do: score and regress its anchors, then score and regress any box."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascadekit import Floats, Indices
from cascadekit.boxes import areas, best_matches, inside, overlaps
from cascadekit_plugins.networks.shifts import LEAST_OVERLAP, SHIFT_UNIT, quality, shifted, shifts_between
from cascadekit_plugins.networks.training.views import View

JITTERED_BOXES = 32
PREDICTED_BOXES = 96
VOTES = 8.0  # the most that the targets of an object's anchors add up to, so that a large one does not fill the pool
SHARPNESS = 6  # how fast an anchor's target falls with its IoU, beside that of its object's best anchor
OBJECTS_A_VIEW = 8  # usually


def anchor_loss(outputs: Tensor, anchors: Floats, views: Sequence[View]) -> Tensor:
    """Teach the anchors near an object to regress onto it, and every anchor to predict how well it will."""
    predicted = outputs.detach().cpu().numpy()
    wanted, counted = np.zeros(predicted.shape[:2], np.float32), np.ones(predicted.shape[:2], np.float32)
    places, shifts, shares = [], [], []
    for image, view in enumerate(views):
        if len(view.ignored):
            counted[image] = ~inside(anchors, view.ignored)
        rows, owners, fits = _candidates(view.boxes, anchors)
        start, target, trust = anchors[rows], view.boxes[owners], view.trust[owners]
        reached = _paired_overlaps(shifted(start, predicted[image, rows, 1:]), target)
        merit = reached**SHARPNESS * fits
        # Measured against the object's best anchor, so that the rough boxes on a tiny object still stand out.
        relative = merit / _highest(merit, owners)
        relative /= np.maximum(np.bincount(owners, relative) / VOTES, 1)[owners]
        wanted[image, rows], counted[image, rows] = trust * relative * _highest(reached, owners), 1
        emphasis = max(1, len(view.boxes) / OBJECTS_A_VIEW) ** -0.5  # or crowded views would outweigh all others
        counted[image] *= emphasis
        weight = relative + 0.5 * np.bincount(owners)[owners] ** -0.5
        places.append(image * len(anchors) + rows)
        shifts.append(shifts_between(start, target))
        shares.append(emphasis * trust * weight / np.bincount(owners, weight)[owners])
    scoring = functional.binary_cross_entropy_with_logits(
        outputs[..., 0], _like(outputs, wanted), _like(outputs, counted), reduction="sum"
    )
    moves = outputs.flatten(0, 1)[torch.from_numpy(np.concatenate(places)).to(outputs.device), 1:]
    errors = (moves - _like(outputs, np.concatenate(shifts))).abs().mean(dim=1)
    return (scoring / VOTES + 2 * errors @ _like(outputs, np.concatenate(shares))) / (OBJECTS_A_VIEW * len(views))


def head_loss(verdicts: Tensor, boxes: Floats, views: Sequence[View]) -> Tensor:
    """Teach the head each box's quality, and the shifts that would put it on its object."""
    (overlap, trust, counted), shifts = np.zeros((3, *boxes.shape[:2]), np.float32), np.zeros_like(boxes)
    for image, view in enumerate(views):
        if len(view.boxes):
            overlap[image], owner = best_matches(boxes[image], view.boxes)
            trust[image], shifts[image] = view.trust[owner], shifts_between(boxes[image], view.boxes[owner])
        counted[image] = (overlap[image] > 0.5) | ~inside(boxes[image], view.ignored)
    wanted, weight = (
        _like(verdicts, trust * quality(overlap)),
        _like(verdicts, trust * overlap * (overlap > LEAST_OVERLAP)),
    )
    scoring = functional.binary_cross_entropy_with_logits(verdicts[..., 0], wanted, _like(verdicts, counted))
    errors = regression_errors(verdicts[..., 1:], _like(verdicts, shifts))
    return 3 * scoring + (errors * weight).sum() / weight.sum().clamp(min=1)


def regression_errors(predicted: Tensor, shifts: Tensor) -> Tensor:
    """Return each box's loss for four predicted shifts followed by the logarithms of their expected errors."""
    error, spread = (predicted[..., :4] - shifts).abs(), predicted[..., 4:]
    # The Laplace likelihood also spends the network on the sides that can be placed exactly.
    return (error + 0.3 * ((error + 0.02) * torch.exp(-spread) + spread)).mean(dim=-1)


def practice_boxes(outputs: Floats, anchors: Floats, truth: Floats, rng: np.random.Generator) -> Floats:
    """Draw boxes for the head: the anchors' predictions, likelier when scored higher, and jittered objects."""
    jittered = JITTERED_BOXES if len(truth) else 0
    count = JITTERED_BOXES + PREDICTED_BOXES - jittered
    chance = np.cumsum(np.exp(0.8 * np.clip(outputs[:, 0], -30, 0)), dtype=np.float64)
    drawn = np.searchsorted(chance, rng.random(count) * chance[-1])
    objects = truth[rng.integers(max(len(truth), 1), size=jittered)]
    boxes = np.concatenate([shifted(anchors[drawn], outputs[drawn, 1:]), objects])
    amount = np.concatenate([rng.uniform(0, 0.06, count), rng.uniform(0.02, 0.2, jittered)]) / SHIFT_UNIT
    boxes = shifted(boxes, (rng.normal(size=boxes.shape) * amount[:, None]).astype(np.float32))
    clipped: Floats = np.clip(boxes, 0, anchors[:, 2:].max(axis=0)[[0, 1, 0, 1]])
    return clipped


def pool(maps: Tensor, boxes: Floats, knots: Sequence[float], stride: float) -> Tensor:
    """Average (images, channels, rows, columns) maps in the head's bins, differentiably."""
    table = functional.pad(maps.float().contiguous().cumsum(2).cumsum(3), (1, 0, 1, 0))
    corners = _like(table, boxes)[..., None] / stride
    sides = (corners[:, :, 2:] - corners[:, :, :2]).clamp(min=1 / stride)
    x, y = (corners[:, :, :2] + sides * table.new_tensor(knots)).unbind(2)
    points = torch.broadcast_tensors(x[..., None, :] / maps.shape[3], y[..., :, None] / maps.shape[2])
    grid = torch.stack(points, dim=-1).flatten(2, 3) * 2 - 1
    sums = functional.grid_sample(table, grid, padding_mode="border", align_corners=True)
    steps = torch.eye(len(knots), device=maps.device).diff(dim=1)
    with torch.autocast(maps.device.type, enabled=False):  # small differences of large sums
        sums = sums @ torch.kron(steps, steps)
    bin_areas = (y.diff()[..., :, None] * x.diff()[..., None, :]).flatten(2)
    pooled: Tensor = (sums / bin_areas[:, None]).permute(0, 2, 3, 1).flatten(2)
    return pooled


def _candidates(truth: Floats, anchors: Floats) -> tuple[Indices, Indices, Floats]:
    """Return the anchors that are near an object, that object, and their IoU as a share of its best anchor's."""
    table = overlaps(truth, anchors)
    best = np.maximum(table.max(axis=1, keepdims=True), 1e-6)
    # Objects that no anchor fits, mostly tiny or thin ones, still get their nearest anchors.
    owners, rows = np.nonzero(table > np.minimum(LEAST_OVERLAP, 0.7 * best))
    fits = table[owners, rows] / best[owners, 0]
    order = np.argsort(-fits, kind="stable")
    kept = order[np.unique(rows[order], return_index=True)[1]]
    return rows[kept], owners[kept], fits[kept]


def _highest(values: Floats, owners: Indices) -> Floats:
    best = np.full(owners.max(initial=0) + 1, 1e-30, np.float32)
    np.maximum.at(best, owners, values)
    return best[owners]


def _paired_overlaps(a: Floats, b: Floats) -> Floats:
    shared = np.maximum(np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]), 0).prod(axis=1)
    overlap: Floats = shared / np.maximum(areas(a) + areas(b) - shared, 1e-6)
    return overlap


def _like(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(tensor.device, torch.float32)
