"""Prompts SAM's decoder with windows, and measures the masks that it answers with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import cv2
import numpy as np

from cascadekit import Component, ConfigError, Floats, Indices, Limits, Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit.ordering import best_first
from cascadekit_plugins.analyses.sam import Answer, Embedding

GRID = 112  # the side of a mask's grid of logits
SPILLED = 0.5
SPECK = 0.08  # an island smaller than this share of the largest does not stretch the box


class Mask(NamedTuple):
    """A mask's box in shares of the image, its logits over that box, and SAM's two measures of it."""

    box: np.ndarray
    grid: Floats
    sam_iou: float
    stability: float


class Prompts(NamedTuple):
    """The windows in shares of the image, their rows with the best first, and their probabilities of being objects."""

    boxes: np.ndarray
    order: Indices
    priors: np.ndarray

    @classmethod
    def of(cls, scene: Scene, windows: Windows) -> Prompts:
        """Where the windows have no `probability`, their rank stands in for it."""
        order = best_first(windows.columns["score"]) if "score" in windows.columns else np.arange(len(windows))
        priors = windows.columns.get("probability", 10 / (10 + np.argsort(order)))
        return cls(windows.boxes / np.array([scene.width, scene.height] * 2), order, priors)


@dataclass(frozen=True)
class Prompter(Component):
    """What SAM's refiners share. A prompt has four answers, and a window that an earlier one fits is not decoded.

    Attributes:
        encoder: The name of the cascade's `sam` analysis.
        prompts: The most windows that are decoded, best first.
        box_prompts: After so many, SAM is told only a window's centre. It then finds fewer objects, but it no longer
            draws a mask to fit whatever box it is given, which makes for cleaner pseudo-labels.
        answered: The IoU above which an earlier answer fits a window.
        margin: The decoder sees so many times the window's size around it, which is faster than the whole image.
    """

    uses: ClassVar[tuple[str, ...]] = ("encoder",)

    encoder: str = "sam"
    prompts: Annotated[int, Limits(ge=1, le=10_000)] = 150
    box_prompts: Annotated[int, Limits(ge=0)] | None = None
    answered: Annotated[float, Limits(ge=0, le=1)] = 0.8
    margin: Annotated[float, Limits(ge=0, le=1e6)] = 0.2

    def masks(self, scene: Scene, prompts: Prompts, slack: float = 0) -> tuple[list[Mask], list[Mask], Indices]:
        """Return SAM's masks, the same cut `slack` logits lower if that is set, and the rows that were looked at."""
        embedding = scene.shared(self.encoder)
        if not isinstance(embedding, Embedding):
            raise ConfigError(f"the analysis {self.encoder!r} must be SAM's encoder, `sam`")
        masks: list[Mask] = []
        loose: list[Mask] = []
        known, decoded = np.empty((0, 4)), 0
        for place, box in enumerate(prompts.boxes[prompts.order]):
            if decoded == self.prompts:
                return masks, loose, prompts.order[:place]
            if overlaps(box, known).max(initial=-1) <= self.answered:
                is_box = self.box_prompts is None or decoded < self.box_prompts
                answers = embedding.decode(box, self.margin, "box" if is_box else "centre")
                masks += (new := [_measured(answer, box) for answer in answers])
                loose += [_measured(answer._replace(logits=answer.logits + slack), box) for answer in answers if slack]
                known, decoded = np.vstack([known, [mask.box for mask in new]]), decoded + 1
        return masks, loose, prompts.order


def boxes_and_qualities(masks: Sequence[Mask]) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks' boxes, and the product of SAM's two measures."""
    return np.reshape([mask.box for mask in masks], (-1, 4)), np.array([own.sam_iou * own.stability for own in masks])


def as_windows(scene: Scene, masks: Sequence[Mask], scores: np.ndarray) -> Windows:
    """Return the masks' boxes in the scene's pixels, with their columns."""
    shapes = {"boxes": (4,), "masks": (GRID**2,), "sam_iou": (), "stability": ()}
    found = {
        name: np.array([mask[field] for mask in masks], np.float32).reshape(-1, *shape)
        for field, (name, shape) in enumerate(shapes.items())
    }
    boxes = found.pop("boxes") * np.array([scene.width, scene.height] * 2)
    return Windows(boxes, {**found, "score": scores.astype(np.float32)})


def _measured(answer: Answer, prompt: np.ndarray) -> Mask:
    logits, frame = answer.logits, answer.frame
    count, islands, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count < 2:
        return Mask(prompt, np.full(GRID * GRID, -1, np.float32), answer.quality, 0.0)
    stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
    is_speck = statistics[:, cv2.CC_STAT_AREA] < SPECK * statistics[1:, cv2.CC_STAT_AREA].max()
    logits = np.where(is_speck[np.asarray(islands, np.int32)] & (islands > 0), -logits, logits)
    (left, right), (top, bottom) = (_extent(logits.max(axis=axis)) for axis in (0, 1))
    is_open = np.array([left, top, logits.shape[1] - right, logits.shape[0] - bottom]) <= 0
    if is_open.sum() > 2 or (is_open & (frame != (0, 0, 1, 1))).any():  # it spills out of the view, as a ground does
        stability *= SPILLED
    steps = (right - left) / GRID, (bottom - top) / GRID
    warp = np.array([[steps[0], 0, left + steps[0] / 2 - 0.5], [0, steps[1], top + steps[1] / 2 - 0.5]])
    grid = cv2.warpAffine(
        logits, warp, (GRID, GRID), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    )
    box = np.array([left, top, right, bottom]) * np.tile((frame[2:] - frame[:2]) / logits.shape[::-1], 2)
    return Mask(box + np.tile(frame[:2], 2), np.asarray(grid, np.float32).ravel(), answer.quality, float(stability))


def _extent(profile: Floats) -> tuple[float, float]:
    """Return where the interpolated profile first and last crosses zero, in cells."""
    first, last = np.flatnonzero(profile > 0)[[0, -1]]
    before = profile[first] / (profile[first] - profile[first - 1]) if first else 0.5
    after = profile[last] / (profile[last] - profile[last + 1]) if last + 1 < len(profile) else 0.5
    return first + 0.5 - before, last + 0.5 + after
