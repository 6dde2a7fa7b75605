"""Reads VOC, COCO, YOLO and labelme datasets, which are recognised by their layout."""

import lazy_loader

# Workers that only need `Example` do not import the readers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
