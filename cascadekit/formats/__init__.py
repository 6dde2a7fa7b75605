"""Proposal files: this project's own, and those that other tools read and write.

The names are imported on first use, so that the process that parses a stranger's file starts quickly.
"""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
