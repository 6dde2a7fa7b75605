"""Spreads images over workers."""

from cascadekit.parallel.mapping import WorkerLostError, check_jobs, map_images, use_one_thread

__all__ = ["WorkerLostError", "check_jobs", "map_images", "use_one_thread"]
