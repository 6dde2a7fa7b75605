"""COCO: one JSON file for a split, with its images in a folder nearby."""
