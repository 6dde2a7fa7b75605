"""Running a model on many images: from folders, videos and datasets to an output, through interruptions."""

from cascadekit.runs.calls import find_files, propose_files
from cascadekit.runs.job import Report
from cascadekit.runs.merging import merge_files

__all__ = ["Report", "find_files", "merge_files", "propose_files"]
