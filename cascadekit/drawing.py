"""Pictures of proposals."""

import numpy as np
from PIL import Image, ImageDraw

from cascadekit.boxes import rescaled
from cascadekit.core.masks import Masks
from cascadekit.core.proposals import Proposals
from cascadekit.errors import ConfigError, InputError
from cascadekit.images import ImageLike, read_image, shrink

LONG_SIDE = 1600
MASK_OPACITY = 110  # of 255
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#f0e442", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")


def draw_proposals(
    image: ImageLike, proposals: Proposals, count: int | None = 10, *, confidences: bool = False
) -> Image.Image:
    """Return a new picture of an image with its best boxes and their masks. A large image is shrunk.

    Args:
        image: What the proposals were made for.
        proposals: The result of `propose` or of `find`.
        count: So many are drawn. None draws all.
        confidences: Label each box with its score, and not with its rank.

    >>> draw_proposals(np.zeros((30, 40), np.uint8), Proposals([[5, 5, 25, 25]], [0.9], (40, 30))).size
    (40, 30)
    """
    pixels = read_image(image)
    if count is not None and count < 0:
        raise ConfigError(f"count must not be negative, but is {count}")
    if (size := (pixels.shape[1], pixels.shape[0])) != proposals.size:
        raise InputError(f"the proposals are for an image of size {proposals.size}, not {size}")
    picture = Image.fromarray(shrink(pixels, LONG_SIDE))
    corners = rescaled(proposals.boxes[:count], size, picture.size).round().astype(int).tolist()
    # The best ends up on top.
    boxes = [(row, (x1, y1, max(x2, x1 + 1), max(y2, y1 + 1))) for row, (x1, y1, x2, y2) in enumerate(corners)][::-1]
    if proposals.masks is not None:
        for row, box in boxes:
            picture.paste(COLOURS[row % len(COLOURS)], box, _stencil(proposals.masks, row, box, picture.size))
    pen, thickest = ImageDraw.Draw(picture), max(2, max(picture.size) // 300)
    for row, (x1, y1, x2, y2) in boxes:
        colour = COLOURS[row % len(COLOURS)]
        width = max(1, min(thickest, min(x2 - x1, y2 - y1) // 12))  # so that a small object stays visible
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), outline=colour, width=width)
        label = f"{proposals.scores[row]:.2f}" if confidences else str(row + 1)
        font_size = max(9, 7 * width)
        corner = (x1 + 2 * width, y1 + width) if width > 1 else (x1, max(0, y1 - font_size - 2))
        pen.text(corner, label, colour, font_size=font_size, stroke_width=1, stroke_fill="black")
    return picture


def _stencil(masks: Masks, row: int, box: tuple[int, int, int, int], size: tuple[int, int]) -> Image.Image:
    """Sample a mask under a box of the picture, without decoding it at the image's own size."""
    xs, ys = (
        ((np.arange(box[axis], box[axis + 2]) + 0.5) * masks.size[axis] / size[axis]).astype(int) for axis in (0, 1)
    )
    run = np.searchsorted(np.cumsum(masks.runs[row], dtype=int), xs[:, None] * masks.size[1] + ys, side="right")
    return Image.fromarray((run.T % 2 * MASK_OPACITY).astype(np.uint8))
