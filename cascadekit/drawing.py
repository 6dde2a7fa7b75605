"""Pictures of proposals."""

from PIL import Image, ImageDraw

from cascadekit.boxes import rescaled
from cascadekit.core.proposals import Proposals
from cascadekit.errors import ConfigError, InputError
from cascadekit.images import ImageLike, read_image, shrink

LONG_SIDE = 1600
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#f0e442", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")


def draw_proposals(image: ImageLike, proposals: Proposals, count: int = 10) -> Image.Image:
    """Return a new picture of an image with its best boxes, numbered by rank. A large image is shrunk."""
    pixels = read_image(image)
    if count < 0:
        raise ConfigError(f"count must not be negative, but is {count}")
    if (size := (pixels.shape[1], pixels.shape[0])) != proposals.size:
        raise InputError(f"the proposals are for an image of size {proposals.size}, not {size}")
    picture = Image.fromarray(shrink(pixels, LONG_SIDE))
    pen, width = ImageDraw.Draw(picture), max(2, max(picture.size) // 300)
    boxes = rescaled(proposals.boxes[:count], size, picture.size).round().tolist()
    for rank, (x1, y1, x2, y2) in reversed(list(enumerate(boxes))):  # the best ends up on top
        colour = COLOURS[rank % len(COLOURS)]
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=width)
        corner, label, font_size = (x1 + 2 * width, y1 + width), str(rank + 1), 7 * width
        pen.text(corner, label, colour, font_size=font_size, stroke_width=1, stroke_fill="black")
    return picture
