"""SAM's decoder as a refiner: each window is a prompt, and becomes a mask with its exact box."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cascadekit import Floats, Limits, Scene, Windows
from cascadekit.boxes import overlaps
from cascadekit_plugins.refiners.sam_prompts import Prompter, Prompts, as_windows, boxes_and_qualities

SAME_MASK = 0.92  # the IoU of their boxes


@dataclass(frozen=True)
class SamDecoder(Prompter):
    """Gives each window the mask that suits it, that mask's box, and these columns.

    - `masks`: the mask.
    - `sam_iou`: the IoU that SAM expects of it.
    - `stability`: the IoU between the mask cut at the logits 1 and −1, halved if it runs into the `margin`'s end or
      into three of the image's sides.
    - `score`: from 0 to 1, by those two, by how well the mask fills its window, and by the window's own `probability`,
      or else its rank. It is 0 if a better window has the same mask, for a selector to drop the copy.

    Attributes:
        doubt: The power of SAM's measures in the score. More trusts SAM, and less the layers before it.
        faith: The power of the window's own probability in it.
    """

    doubt: Annotated[float, Limits(ge=0, le=100)] = 2.0
    faith: Annotated[float, Limits(ge=0, le=100)] = 1.0

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        prompts = Prompts.of(scene, windows)
        masks = self.masks(scene, prompts)[0]
        boxes, qualities = boxes_and_qualities(masks)
        is_free, chosen, scores = np.ones(len(masks), bool), np.zeros(len(windows), np.intp), np.zeros(len(windows))
        for row in prompts.order:
            fits = overlaps(prompts.boxes[row], boxes)[0]
            offers = is_free * qualities * fits**0.5 * (fits >= 0.8 * fits.max())
            chosen[row] = offers.argmax() if offers.any() else fits.argmax()
            scores[row] = prompts.priors[row] ** self.faith * offers.max() ** self.doubt
            is_free[overlaps(boxes[chosen[row]], boxes)[0] > SAME_MASK] = False
        return as_windows(scene, [masks[index] for index in chosen], scores)
