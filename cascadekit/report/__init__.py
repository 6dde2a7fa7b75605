"""Plots of one or several evaluations, and a report on one as a single HTML file."""

from cascadekit.report.page import write_report
from cascadekit.report.plots import comparison_figure, new_figure, plot_recall_by_count, plot_recall_by_overlap

__all__ = ["comparison_figure", "new_figure", "plot_recall_by_count", "plot_recall_by_overlap", "write_report"]
