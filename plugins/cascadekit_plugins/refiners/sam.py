"""SAM's decoder as a refiner: each window is a prompt, and becomes a mask with its exact box."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import cv2
import numpy as np

from cascadekit import Component, ConfigError, Floats, Limits, Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit.ordering import best_first
from cascadekit_plugins.analyses.sam import Answer, Embedding

GRID = 112  # the side of a mask's grid of logits
SPECK = 0.08  # an island smaller than this share of the largest does not stretch the box


@dataclass(frozen=True)
class SamDecoder(Component):
    """Gives each window a mask, that mask's box, and these columns.

    - `masks`: the mask.
    - `sam_iou`: the IoU that SAM expects of it.
    - `stability`: the IoU between the mask cut at the logits 1 and −1.
    - `score`: from 0 to 1, by those two, by how well the mask fills its prompt, and by the prompt's own `probability`,
      or else its rank.

    A window that is not decoded becomes a copy of the nearest result with the score 0, for a selector to drop.

    Attributes:
        encoder: The name of the cascade's `sam` analysis.
        prompts: The most windows that are decoded, best first.
        answered: A window is skipped if its IoU with an earlier mask's box is higher than this.
        margin: The decoder sees so many times the window's size around it.
        most_cells: A larger part is decoded at half the resolution.
        doubt: The power of SAM's measures in the score. More trusts SAM, and less the layers before it.
    """

    uses: ClassVar[tuple[str, ...]] = ("encoder",)

    encoder: str = "sam"
    prompts: Annotated[int, Limits(ge=1, le=10_000)] = 150
    answered: Annotated[float, Limits(ge=0, le=1)] = 0.8
    margin: Annotated[float, Limits(ge=0, le=1e6)] = 0.25
    most_cells: Annotated[int, Limits(ge=1)] = 500
    doubt: Annotated[float, Limits(ge=0, le=100)] = 2.0

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        embedding, count = scene.shared(self.encoder), len(windows)
        if not isinstance(embedding, Embedding):
            raise ConfigError(f"the analysis {self.encoder!r} must be SAM's encoder, `sam`")
        order = best_first(windows.columns["score"]) if "score" in windows.columns else np.arange(count)
        priors = windows.columns.get("probability", 10 / (10 + np.argsort(order)))
        size = np.array([scene.width, scene.height] * 2)
        nearest, sources, scores = np.full(count, -1.0), np.zeros(count, np.intp), np.zeros(count, np.float32)
        results: list[tuple[np.ndarray, Floats, float, float]] = []
        for row in order:
            if len(results) == self.prompts:
                break
            if nearest[row] > self.answered:
                continue
            prompt = windows.boxes[row] / size
            answer = embedding.decode(prompt, self.margin, self.most_cells)
            box, grid, stability = _measured(answer, prompt)
            overlap = overlaps(box * size, windows.boxes)[0]
            quality = answer.quality * stability * overlap[row] ** 0.5
            scores[row], overlap[row] = max(priors[row] * quality**self.doubt, 1e-30), np.inf
            sources[overlap > nearest], nearest = len(results), np.maximum(nearest, overlap)
            results.append((box * size, grid, answer.quality, stability))
        shapes = (4,), (GRID * GRID,), (), ()
        boxes, masks, qualities, stabilities = (
            np.array([result[index] for result in results], np.float32).reshape(-1, *shape)[sources]
            for index, shape in enumerate(shapes)
        )
        return Windows(boxes, {"masks": masks, "sam_iou": qualities, "stability": stabilities, "score": scores})


def _measured(answer: Answer, prompt: np.ndarray) -> tuple[np.ndarray, Floats, float]:
    """Return a mask's box in shares of the image, its logits over that box, and its stability."""
    logits, frame = answer.logits, answer.frame
    count, islands, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count < 2:
        return prompt, np.full(GRID * GRID, -1, np.float32), 0.0
    stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
    is_speck = statistics[:, cv2.CC_STAT_AREA] < SPECK * statistics[1:, cv2.CC_STAT_AREA].max()
    logits = np.where(is_speck[islands] & (islands > 0), -logits, logits)
    (left, right), (top, bottom) = (_extent(logits.max(axis=axis)) for axis in (0, 1))
    steps = (right - left) / GRID, (bottom - top) / GRID
    warp = np.array([[steps[0], 0, left + steps[0] / 2 - 0.5], [0, steps[1], top + steps[1] / 2 - 0.5]])
    grid = cv2.warpAffine(
        logits, warp, (GRID, GRID), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    )
    box = np.array([left, top, right, bottom]) * np.tile((frame[2:] - frame[:2]) / logits.shape[::-1], 2)
    return box + np.tile(frame[:2], 2), np.asarray(grid, np.float32).ravel(), float(stability)


def _extent(profile: Floats) -> tuple[float, float]:
    """Return where the interpolated profile first and last crosses zero, in cells."""
    first, last = np.flatnonzero(profile > 0)[[0, -1]]
    before = profile[first] / (profile[first] - profile[first - 1]) if first else 0.5
    after = profile[last] / (profile[last] - profile[last + 1]) if last + 1 < len(profile) else 0.5
    return first + 0.5 - before, last + 0.5 + after
