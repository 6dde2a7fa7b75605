"""The two teachers of the shipped models, as sources that run in PyTorch. They are meant for a GPU.

`python -m teachers` writes detr.safetensors and sam-points.safetensors, for `cascadekit propose --model`.
"""

from functools import cache
from typing import Any

import numpy as np

import cascadekit
from cascadekit import Scene, Windows
from cascadekit.images import resize
from cascadekit.ordering import suppress
from cascadekit_plugins.analyses.sam import Answer
from cascadekit_plugins.networks.sessions import IMAGENET
from cascadekit_plugins.refiners.sam import GRID, measured

DETR_SIDE = 750  # pixels squared
SAM_SIDE = 768
PROMPTS = 110
LEAST_QUALITY = 0.45  # SAM's expected IoU times the mask's stability
MOST_MASKS = 70


def detr(scene: Scene) -> Windows:
    """Give DETR's boxes, with the probability that each holds an object of any of its classes."""
    sides = np.array([scene.width, scene.height])
    size = np.maximum(np.rint(sides * DETR_SIDE / sides.prod() ** 0.5 / 64), 1).astype(int) * 64
    with _inference():
        found = _detr()(_planes(scene, tuple(size.tolist())))
    centres, extents = found.pred_boxes[0].float().cpu().numpy().reshape(-1, 2, 2).transpose(1, 0, 2) * sides
    scores = 1 - found.logits[0].float().softmax(dim=1)[:, -1].cpu().numpy()  # the last class is "no object"
    return Windows(np.hstack([centres - extents / 2, centres + extents / 2]), {"score": scores})


def sam_points(scene: Scene) -> Windows:
    """Give SAM's best masks for the centres of `default`'s boxes. Told a whole box, it would draw one to fit any."""
    import torch
    from torchvision.ops import nms

    sides, (sam, prompter) = np.tile([scene.width, scene.height], 2), _sam()
    proposals = prompter.propose(scene.image, 400)
    prompts = proposals.boxes[suppress(proposals.boxes, proposals.scores, 0.4, PROMPTS)] / sides
    points = torch.tensor((prompts[:, :2] + prompts[:, 2:]) / 2 * SAM_SIDE, dtype=torch.float32, device=_device())
    with _inference():
        found = sam(_planes(scene, (SAM_SIDE, SAM_SIDE)), input_points=points[None, :, None])
        logits, expected = found.pred_masks[0].flatten(0, 1), found.iou_scores.flatten().float()
        quality = expected * (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
        profiles = torch.stack([(logits > 0).any(dim=axis) for axis in (1, 2)], dim=1).float()
        boxes = torch.cat([profiles.argmax(dim=2), logits.shape[1] - profiles.flip(2).argmax(dim=2)], dim=1)
        rows = nms(boxes.float(), quality, 0.65)[:MOST_MASKS]
        rows = rows[quality[rows] > LEAST_QUALITY]
        answers = zip(logits[rows].float().cpu().numpy(), expected[rows].tolist(), strict=True)
    whole = np.array([0, 0, 1, 1])
    masks = [measured(Answer(own, whole, iou), whole) for own, iou in answers]
    columns = {
        "score": np.float32([(mask.sam_iou * mask.stability) ** 2 for mask in masks]),
        "masks": np.float32([mask.grid for mask in masks]).reshape(-1, GRID**2),
    }
    return Windows(np.float32([mask.box for mask in masks]).reshape(-1, 4) * sides, columns)


@cascadekit.hookimpl
def cascadekit_register(registry: cascadekit.Registry) -> None:
    registry.add("source", "detr", detr)
    registry.add("source", "sam-points", sam_points)


@cache
def _detr() -> Any:
    from transformers import DetrForObjectDetection

    return DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval().to(_device())


@cache
def _sam() -> tuple[Any, cascadekit.Cascade]:
    from cascadekit_plugins.backbones.sam_export import load_model
    from cascadekit_plugins.backbones.sam_runner import weight_files

    return load_model(*weight_files(None), SAM_SIDE).to(_device()), cascadekit.load()


def _device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _inference() -> Any:
    import torch

    torch.set_grad_enabled(False)
    return torch.autocast(_device(), torch.float16, enabled=_device() == "cuda")


def _planes(scene: Scene, size: tuple[int, ...]) -> Any:
    import torch

    pixels = torch.from_numpy(resize(scene.image, size)).to(_device())
    mean, deviation = torch.from_numpy(IMAGENET).to(_device())
    return ((pixels - mean) / deviation).permute(2, 0, 1)[None]


if __name__ == "__main__":
    for name in ("detr", "sam-points"):
        teacher = cascadekit.build_cascade({"max_side": 800, "sources": [name], "layers": [{}]})
        cascadekit.save(teacher, f"{name}.safetensors")
