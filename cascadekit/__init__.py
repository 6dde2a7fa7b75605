"""Find the boxes in a photograph that are likely to hold an object of any kind.

>>> import cascadekit, skimage.data
>>> proposals = cascadekit.load().propose(skimage.data.coffee(), top=1000)

The names are imported on first use, so that importing the package costs nothing.
"""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
