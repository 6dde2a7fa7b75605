"""Reads VOC, COCO, YOLO and labelme datasets, which are recognised by their layout."""

from cascadekit.datasets.dataset import Dataset
from cascadekit.datasets.opening import is_dataset, read_dataset

__all__ = ["Dataset", "is_dataset", "read_dataset"]
