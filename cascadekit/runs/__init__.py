"""Proposing for many images: from a user's folders and datasets to a file, in a way that survives interruptions."""

from cascadekit.runs.job import Report, find_files, propose_files
from cascadekit.runs.merging import merge_files

__all__ = ["Report", "find_files", "merge_files", "propose_files"]
