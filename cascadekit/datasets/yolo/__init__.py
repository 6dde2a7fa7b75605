"""YOLO: one text file an image, in a `labels` folder that mirrors `images`, or beside the image."""
