"""Sources of candidate windows."""
