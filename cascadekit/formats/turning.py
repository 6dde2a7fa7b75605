"""Turns an image's boxes and masks with its EXIF orientation."""

from dataclasses import replace

import numpy as np

from cascadekit.core.masks import Masks
from cascadekit.core.proposals import Proposals
from cascadekit.core.windows import MASKS
from cascadekit.formats.records import Habit
from cascadekit.images.orientation import INVERSES, reoriented, turned_pixels


def turn_for(habit: Habit, orientation: int, opencv: int) -> int:
    """Return the orientation in which a consumer sees an image."""
    return opencv if habit == "opencv" else orientation if habit else 1


def turned(found: Proposals, applied: int, wanted: int) -> Proposals:
    """Bring proposals from the stored image under one orientation to that under another. 1 is as stored."""
    return found if applied == wanted else _once(_once(found, INVERSES.get(applied, applied)), wanted)


def _once(found: Proposals, orientation: int) -> Proposals:
    boxes, size = reoriented(found.boxes, found.size, orientation, False, True)
    columns = dict(found.columns)
    if found.masks is not None and orientation != 1:
        columns[MASKS] = Masks.from_arrays(
            (turned_pixels(one.view(np.uint8), orientation) for one in found.masks), size
        )
    return replace(found, boxes=boxes, size=size, columns=columns)
