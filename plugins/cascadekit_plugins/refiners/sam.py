"""SAM's decoder as a refiner: each window is a prompt, and becomes a mask with its exact box."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import cv2
import numpy as np

from cascadekit import Component, ConfigError, Floats, Limits, Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit.ordering import best_first
from cascadekit_plugins.analyses.sam import Answer, Embedding

GRID = 112  # the side of a mask's grid of logits
SAME_MASK = 0.92  # the IoU of their boxes
SPILLED = 0.5
SPECK = 0.08  # an island smaller than this share of the largest does not stretch the box


class _Mask(NamedTuple):
    box: np.ndarray
    grid: Floats
    sam_iou: float
    stability: float


@dataclass(frozen=True)
class SamDecoder(Component):
    """Gives each window a mask, that mask's box, and these columns.

    - `masks`: the mask.
    - `sam_iou`: the IoU that SAM expects of it.
    - `stability`: the IoU between the mask cut at the logits 1 and −1, halved if it runs into the `margin`'s end or
      into three of the image's sides.
    - `score`: from 0 to 1, by those two, by how well the mask fills its window, and by the window's own `probability`,
      or else its rank.

    A prompt has four answers. A window that an earlier answer fits takes that one, and is not decoded. If another
    window has it already, the score is 0, for a selector to drop the copy.

    Attributes:
        encoder: The name of the cascade's `sam` analysis.
        prompts: The most windows that are decoded, best first.
        box_prompts: After so many, SAM is told only a window's centre. It then finds fewer objects, but it no longer
            draws a mask to fit whatever box it is given, which makes for cleaner pseudo-labels.
        answered: The IoU above which an earlier answer fits a window.
        margin: The decoder sees so many times the window's size around it, which is faster than the whole image.
        doubt: The power of SAM's measures in the score. More trusts SAM, and less the layers before it.
        faith: The power of the window's own probability in it.
    """

    uses: ClassVar[tuple[str, ...]] = ("encoder",)

    encoder: str = "sam"
    prompts: Annotated[int, Limits(ge=1, le=10_000)] = 150
    box_prompts: Annotated[int, Limits(ge=0)] | None = None
    answered: Annotated[float, Limits(ge=0, le=1)] = 0.8
    margin: Annotated[float, Limits(ge=0, le=1e6)] = 0.2
    doubt: Annotated[float, Limits(ge=0, le=100)] = 2.0
    faith: Annotated[float, Limits(ge=0, le=100)] = 1.0

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        embedding, count = scene.shared(self.encoder), len(windows)
        if not isinstance(embedding, Embedding):
            raise ConfigError(f"the analysis {self.encoder!r} must be SAM's encoder, `sam`")
        order = best_first(windows.columns["score"]) if "score" in windows.columns else np.arange(count)
        priors = windows.columns.get("probability", 10 / (10 + np.argsort(order))) ** self.faith
        size = np.array([scene.width, scene.height] * 2)
        prompts, scores = windows.boxes / size, np.zeros(count, np.float32)
        masks: list[_Mask] = []
        table, decoded = np.empty((0, 6)), 0  # for each mask: its box, its quality, and whether it is taken
        taken = np.zeros(count, np.intp)
        for row in order:
            fits = overlaps(prompts[row], table[:, :4])[0]
            if fits.max(initial=-1) <= self.answered and decoded < self.prompts:
                is_box = self.box_prompts is None or decoded < self.box_prompts
                raw = embedding.decode(prompts[row], self.margin, "box" if is_box else "centre")
                answers = [_measured(answer, prompts[row]) for answer in raw]
                masks, decoded = masks + answers, decoded + 1
                table = np.vstack([table, [[*mask.box, mask.sam_iou * mask.stability, 0] for mask in answers]])
                fits = overlaps(prompts[row], table[:, :4])[0]
            merits = table[:, 4] * fits**0.5 * (fits >= 0.8 * fits.max()) * (1 - table[:, 5])
            taken[row] = merits.argmax() if merits.any() else table[:, 5].argmax()
            scores[row] = priors[row] * merits.max() ** self.doubt
            table[overlaps(table[taken[row], :4], table[:, :4])[0] > SAME_MASK, 5] = 1
        shapes = dict(zip(("boxes", "masks", "sam_iou", "stability"), ((4,), (GRID**2,), (), ()), strict=True))
        found = {
            name: np.array([masks[index][field] for index in taken], np.float32).reshape(-1, *shape)
            for field, (name, shape) in enumerate(shapes.items())
        }
        return Windows(found.pop("boxes") * size, {**found, "score": scores})


def _measured(answer: Answer, prompt: np.ndarray) -> _Mask:
    """Return a mask's box in shares of the image, its logits over that box, and its stability."""
    logits, frame = answer.logits, answer.frame
    count, islands, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    if count < 2:
        return _Mask(prompt, np.full(GRID * GRID, -1, np.float32), answer.quality, 0.0)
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
    return _Mask(box + np.tile(frame[:2], 2), np.asarray(grid, np.float32).ravel(), answer.quality, float(stability))


def _extent(profile: Floats) -> tuple[float, float]:
    """Return where the interpolated profile first and last crosses zero, in cells."""
    first, last = np.flatnonzero(profile > 0)[[0, -1]]
    before = profile[first] / (profile[first] - profile[first - 1]) if first else 0.5
    after = profile[last] / (profile[last] - profile[last + 1]) if last + 1 < len(profile) else 0.5
    return first + 0.5 - before, last + 0.5 + after
