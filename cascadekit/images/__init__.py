"""Turns what users call an image into RGB pixels: decode once, then one pass to 8 bits."""

from cascadekit.images.pixels import ImageLike, read_image, read_with_header
from cascadekit.images.ranges import check_value_range
from cascadekit.images.sizes import resize, shrink, working_size

__all__ = ["ImageLike", "check_value_range", "read_image", "read_with_header", "resize", "shrink", "working_size"]
