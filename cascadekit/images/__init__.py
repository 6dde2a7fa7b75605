"""Turns what users call an image into RGB pixels."""

from cascadekit.images.pixels import ImageLike, check_value_range, read_image, resize, shrink, working_size

__all__ = ["ImageLike", "check_value_range", "read_image", "resize", "shrink", "working_size"]
