"""PASCAL VOC: one XML file an image, in an `Annotations` folder or beside the image."""
