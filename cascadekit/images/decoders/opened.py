"""What a decoder makes of a file."""

import logging
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from cascadekit.images.header import Header
from cascadekit.images.samples import Samples


class Opened(NamedTuple):
    """A file's header, the call that decodes it, and an orientation that its format always applies."""

    header: Header
    decode: Callable[[], Samples]
    turn: int = 1


@lru_cache(maxsize=2**16)
def warn_of_further_pictures(name: str) -> None:
    """Say, once for each file, that only the first of its pictures is read."""
    logging.getLogger("cascadekit").warning("warning: %s has several pages or frames; the first is read", name)
