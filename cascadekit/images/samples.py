"""An image's values at their full depth, and how arrays and PIL images give them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from cascadekit.errors import InputError
from cascadekit.images.sizes import check_size

BAND_PIXELS = 2**20  # large images are converted in bands of rows, so that no second copy is made
PLAIN_MODES = ("L", "LA", "RGB", "RGBA")


class Rows(Protocol):
    """An (H, W, C) array, or something that decodes its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Samples:
    """Decoded values, with what gives them meaning.

    Attributes:
        values: (H, W, C) numbers of any type.
        convert: Turns any part of `values` into grey, grey and alpha, RGB or RGBA, unless they are that already.
        no_data: A pixel that has this value in every channel holds no data.
        is_premultiplied: Whether the colours have been multiplied by alpha.
        is_scratch: Whether `values` may be overwritten.
    """

    values: Rows
    convert: Callable[[np.ndarray], np.ndarray] | None = None
    no_data: float | None = None
    is_premultiplied: bool = False
    is_scratch: bool = False

    def __post_init__(self) -> None:
        if self.values.dtype.kind not in "buif":
            raise InputError(f"an image must hold integers or floats, not {self.values.dtype}")


def bands(width: int, height: int) -> Iterator[slice]:
    """Split an image's rows into bands of bounded size."""
    step = max(1, BAND_PIXELS // width)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def from_inks(inks: np.ndarray) -> np.ndarray:
    """Turn CMYK into RGB without a colour profile. A fifth channel, alpha, stays."""
    full = np.iinfo(inks.dtype).max if inks.dtype.kind in "ui" else 1
    light = full - inks[..., :4].astype(np.float32)
    colour = light[..., :3] * (light[..., 3:] / full)
    return np.dstack([(colour if full == 1 else np.rint(colour)).astype(inks.dtype), inks[..., 4:]])


def array_samples(image: Any) -> Samples:
    """Take an array or tensor with its channels last or first, perhaps as a batch of one."""
    is_tensor = hasattr(image, "detach") and hasattr(image, "cpu")
    try:
        if is_tensor:
            image = image.detach().cpu()
            image = image.float() if str(image.dtype).endswith("bfloat16") else image  # NumPy has no such type
        values = image.astype(np.float64).filled(np.nan) if np.ma.is_masked(image) else np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the {type(image).__name__} does not give a NumPy array: {error}") from error
    shape = values.shape
    if values.ndim == 4:
        if len(values) != 1:
            raise InputError(f"an array of shape {shape} is a batch of images: pass one, or use propose_many")
        values = values[0]
    if values.ndim == 2:
        values = values[..., None]
    elif values.ndim == 3 and 1 <= len(values) <= 4 and (values.shape[2] > 4 or is_tensor):
        values = values.transpose(1, 2, 0)
    if values.ndim != 3 or not 1 <= values.shape[2] <= 4:
        raise InputError(f"an image has rows, columns and 1 to 4 channels, first or last, but this has shape {shape}")
    check_size(values.shape[1], values.shape[0])
    return Samples(values)


def pillow_samples(image: Image.Image) -> Samples:
    """Take a PIL image. Deep grey is not converted, which would clip it."""
    check_size(*image.size)
    image.load()
    is_plain = image.mode.startswith(("I", "F")) or (image.mode in PLAIN_MODES and "transparency" not in image.info)

    def values_of(part: Image.Image) -> np.ndarray:
        plain = part if is_plain else part.convert("RGBA" if image.has_transparency_data else "RGB")
        return np.atleast_3d(np.asarray(plain))

    if image.width * image.height <= BAND_PIXELS:
        return Samples(values_of(image))
    corner = values_of(image.crop((0, 0, 1, 1)))
    values = np.empty((image.height, image.width, corner.shape[2]), corner.dtype)
    for rows in bands(*image.size):
        values[rows] = values_of(image.crop((0, rows.start, image.width, rows.stop)))
    return Samples(values, is_scratch=True)
