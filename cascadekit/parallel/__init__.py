"""Spreads images over workers."""

from cascadekit.parallel.mapping import check_jobs, map_images, use_one_thread
from cascadekit.parallel.processes import THREAD_VARIABLES, WorkerLostError, kept_workers

__all__ = ["THREAD_VARIABLES", "WorkerLostError", "check_jobs", "kept_workers", "map_images", "use_one_thread"]
