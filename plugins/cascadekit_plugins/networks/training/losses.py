"""What the box network is trained to do: score and regress its anchors, then score and regress any box.

Nothing here reads a tensor's values, so a GPU never waits for the processor.
"""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from cascadekit_plugins.networks.shifts import LEAST_OVERLAP, SHIFT_UNIT, quality
from cascadekit_plugins.networks.training.minibatches import IGNORED_SHARE, Targets

JITTERED_BOXES = 32
PREDICTED_BOXES = 96
VOTES = 8.0  # the most that the targets of an object's anchors add up to, so that a large one does not fill the pool
SHARPNESS = 6  # how fast an anchor's target falls with its IoU, beside that of its object's best anchor
OBJECTS_A_VIEW = 8  # usually


def anchor_loss(outputs: Tensor, anchors: Tensor, targets: Targets) -> Tensor:
    """Teach the anchors near an object to regress onto it, and every anchor to predict how well it will."""
    places, owners = targets.places, targets.owners

    def by_object(values: Tensor, reduction: str) -> Tensor:
        return values.new_zeros(targets.trust.numel()).scatter_reduce_(0, owners, values, reduction)[owners]

    moves, start = outputs.flatten(0, 1).index_select(0, places)[:, 1:], anchors[places % len(anchors)]
    target, trust = targets.boxes.flatten(0, 1)[owners], targets.trust.flatten()[owners]
    reached = _overlaps(_shifted(start, moves.detach()), target)
    merit = reached**SHARPNESS * targets.fits
    # Measured against the object's best anchor, so that the rough boxes on a tiny object still stand out.
    relative = merit / by_object(merit, "amax").clamp(min=1e-30)
    relative /= (by_object(relative, "sum") / VOTES).clamp(min=1)
    wanted = outputs.new_zeros(outputs.shape[:2])
    wanted.view(-1).scatter_(0, places, trust * relative * by_object(reached, "amax"))
    emphasis = (targets.counts / OBJECTS_A_VIEW).clamp(min=1).rsqrt()  # or crowded views would outweigh all others
    counted = targets.is_counted * emphasis[:, None]
    scoring = functional.binary_cross_entropy_with_logits(outputs[..., 0], wanted, counted, reduction="sum")
    weight = relative + 0.5 * by_object(torch.ones_like(relative), "sum").rsqrt()
    shares = emphasis[places // len(anchors)] * trust * weight / by_object(weight, "sum")
    errors = (moves - _shifts_between(start, target)).abs().mean(dim=1)
    return (scoring / VOTES + 2 * errors @ shares) / (OBJECTS_A_VIEW * len(outputs))


def head_loss(verdicts: Tensor, boxes: Tensor, targets: Targets) -> Tensor:
    """Teach the head each box's quality, and the shifts that would put it on its object."""
    overlap, owner = _overlaps(boxes[:, :, None], targets.boxes[:, None]).max(dim=2)
    trust, shifts = targets.trust.gather(1, owner), _shifts_between(boxes, _rows(targets.boxes, owner))
    hidden = _shared(boxes[:, :, None], targets.ignored[:, None]).amax(dim=2)
    counted = (overlap > 0.5) | (hidden <= IGNORED_SHARE * _area(boxes))
    scoring = functional.binary_cross_entropy_with_logits(verdicts[..., 0], trust * quality(overlap), counted.float())
    errors, weight = regression_errors(verdicts[..., 1:], shifts), trust * overlap * (overlap > LEAST_OVERLAP)
    return 3 * scoring + (errors * weight).sum() / weight.sum().clamp(min=1)


def regression_errors(predicted: Tensor, shifts: Tensor) -> Tensor:
    """Return each box's loss for four predicted shifts followed by the logarithms of their expected errors."""
    error, spread = (predicted[..., :4] - shifts).abs(), predicted[..., 4:]
    # The Laplace likelihood also spends the network on the sides that can be placed exactly.
    return (error + 0.3 * ((error + 0.02) * torch.exp(-spread) + spread)).mean(dim=-1)


def practice_boxes(outputs: Tensor, anchors: Tensor, targets: Targets, generator: torch.Generator) -> Tensor:
    """Draw boxes for the head: the anchors' predictions, likelier when scored higher, and jittered objects."""
    shape, device = (len(outputs), PREDICTED_BOXES + JITTERED_BOXES), outputs.device
    choice, jitter = torch.rand((2, *shape), generator=generator, device=device)
    chance = (0.8 * outputs[..., 0].clamp(-30, 0)).exp().cumsum(dim=1)
    drawn = torch.searchsorted(chance, choice * chance[:, -1:]).clamp(max=len(anchors) - 1)
    predicted = _shifted(anchors[drawn], _rows(outputs, drawn)[..., 1:])
    objects = _rows(targets.boxes, (choice * targets.counts[:, None]).long())
    is_object = (torch.arange(shape[1], device=device) >= PREDICTED_BOXES) & (targets.counts[:, None] > 0)
    amount = torch.where(is_object, 0.02 + 0.18 * jitter, 0.06 * jitter) / SHIFT_UNIT
    noise = torch.randn((*shape, 4), generator=generator, device=device) * amount[..., None]
    boxes = _shifted(torch.where(is_object[..., None], objects, predicted), noise)
    return boxes.clamp(min=0).minimum(anchors[:, 2:].amax(dim=0).repeat(2))


def pool(maps: Tensor, boxes: Tensor, knots: Sequence[float], stride: float) -> Tensor:
    """Average (images, channels, rows, columns) maps in the head's bins, differentiably."""
    table = functional.pad(maps.float().contiguous().cumsum(2).cumsum(3), (1, 0, 1, 0))
    corners, (places, differences) = boxes[..., None] / stride, _bins(tuple(knots), maps.device)
    sides = (corners[:, :, 2:] - corners[:, :, :2]).clamp(min=1 / stride)
    x, y = (corners[:, :, :2] + sides * places).unbind(2)
    points = torch.broadcast_tensors(x[..., None, :] / maps.shape[3], y[..., :, None] / maps.shape[2])
    grid = torch.stack(points, dim=-1).flatten(2, 3) * 2 - 1
    sums = functional.grid_sample(table, grid, padding_mode="border", align_corners=True) @ differences
    bin_areas = (y.diff()[..., :, None] * x.diff()[..., None, :]).flatten(2)
    pooled: Tensor = (sums / bin_areas[:, None]).permute(0, 2, 3, 1).flatten(2)
    return pooled


def box_shapes(boxes: Tensor, unit: float) -> Tensor:
    """Return what the head is told of width and height."""
    return (_sides(boxes) / unit).log()


def _sides(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)


@cache
def _bins(knots: tuple[float, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the knots, and the matrix that turns a summed table's values at their crossings into the bins' sums."""
    steps = torch.eye(len(knots), device=device).diff(dim=1)
    return torch.tensor(knots, device=device), torch.kron(steps, steps)


def _shifts_between(boxes: Tensor, targets: Tensor) -> Tensor:
    return (targets - boxes) / (_sides(boxes).tile(2) * SHIFT_UNIT)


def _shifted(boxes: Tensor, shifts: Tensor) -> Tensor:
    near, far = (boxes + shifts * _sides(boxes).tile(2) * SHIFT_UNIT).split(2, dim=-1)
    return torch.cat([near, far.maximum(near + 1)], dim=-1)


def _overlaps(a: Tensor, b: Tensor) -> Tensor:
    shared = _shared(a, b)
    return shared / (_area(a) + _area(b) - shared).clamp(min=1e-6)


def _shared(a: Tensor, b: Tensor) -> Tensor:
    width, height = ((a[..., i + 2].minimum(b[..., i + 2]) - a[..., i].maximum(b[..., i])).relu_() for i in (0, 1))
    return width * height


def _area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.take_along_dim(rows[..., None], dim=1)
