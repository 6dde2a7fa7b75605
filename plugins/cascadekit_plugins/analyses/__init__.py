"""Work on an image that several components share."""
