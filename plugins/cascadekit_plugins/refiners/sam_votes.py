"""SAM's decoder as a refiner for recall: the windows vote on all of its answers."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Floats, Limits, Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit.ordering import best_first
from cascadekit_plugins.refiners.sam_prompts import Prompter, Prompts, as_windows, boxes_and_qualities

LOOSE_QUALITY = 0.7  # of a mask's own; it keeps SAM's cut ahead of the looser one
ALIKE, OUTCLASSED = 0.85, 0.8  # a mask with less than this share of the quality of one with so high an IoU is dropped
FAITH = 0.75  # the power of a window's probability in its vote
LEAST_SUPPORT = 1e-12


@dataclass(frozen=True)
class SamVotes(Prompter):
    """Puts SAM's best-supported masks in the windows' place, near copies too, for the selector `coverage` to order.

    Each window shares a vote, which grows with its `probability`, among the masks by their overlap and quality.
    The column `score` is the logarithm of a mask's votes. The others are those of the refiner `sam`, which is the one
    to use if each window needs its own mask.

    Attributes:
        slack: Each mask also takes part cut so many logits lower, as labels often leave room around an object.
    """

    prompts: Annotated[int, Limits(ge=1, le=1000)] = 150  # masks are compared in pairs
    slack: Annotated[float, Limits(ge=0, le=100)] = 7.0

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        from scipy.optimize import linear_sum_assignment

        prompts = Prompts.of(scene, windows)
        masks, loose, voters = self.masks(scene, prompts, self.slack)
        if not masks:
            return as_windows(scene, [], np.empty(0))
        boxes, qualities = boxes_and_qualities(pool := masks + loose)
        qualities[len(masks) :] *= LOOSE_QUALITY
        # A selector sees boxes only, and could not tell a ragged mask from a clean one in the same place.
        qualities *= qualities >= OUTCLASSED * ((overlaps(boxes, boxes) > ALIKE) * qualities).max(axis=1)
        fits = overlaps(prompts.boxes, boxes)
        merits = fits[voters] * qualities
        votes = prompts.priors[voters] ** FAITH @ (merits**2 / (merits.sum(axis=1, keepdims=True) + LEAST_SUPPORT))
        kept = best_first(votes.astype(np.float32), len(windows))
        kept = kept[votes[kept] > 0]
        # A row keeps its window's other columns, so it takes a mask near that window. Spare rows get copies.
        rows, places = linear_sum_assignment(fits[:, kept], maximize=True)
        chosen, support = (fits * qualities).argmax(axis=1), np.zeros(len(windows))
        chosen[rows], support[rows] = kept[places], votes[kept[places]]
        return as_windows(scene, [pool[index] for index in chosen], np.log(np.maximum(support, LEAST_SUPPORT)))
