"""The report: one HTML file that needs no other and runs no script."""

import base64
import io
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from cascadekit.core.cascade import UNCALIBRATED
from cascadekit.evaluation import PROTOCOLS, Evaluation
from cascadekit.evaluation.metrics import HEADLINE_OVERLAPS
from cascadekit.evaluation.summary import detection_table, layer_table, reached_counts, reliability_table
from cascadekit.files import atomic_path
from cascadekit.report import plots
from cascadekit.report.gallery import best_pictures, missed_pictures


def write_report(evaluation: Evaluation, path: str | os.PathLike[str], title: str = "Object proposals") -> None:
    """Write an evaluation's figures, curves and gallery to `path`, replacing any file there in one step.

    A cascade is run again on a few images, to show what each of its features contributes.
    """
    metrics = evaluation.metrics()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("page.html").render(
        title=title,
        metrics=metrics,
        ar_keys=[f"ar@{count}" for count in reached_counts(metrics)],
        layers=layer_table(metrics),
        detections=detection_table(metrics),
        reliability=reliability_table(metrics),
        uncalibrated=UNCALIBRATED if metrics.get("calibrated") is False else None,
        contributions=evaluation.contributions(),
        protocol=PROTOCOLS[evaluation.protocol],
        curves=_curves(metrics),
        best=best_pictures(evaluation),
        missed=missed_pictures(evaluation),
        version=version("cascadekit"),
    )
    with atomic_path(Path(path)) as temporary:
        temporary.write_text(page, "utf-8", "replace")  # a file name may hold bytes that are not text


def _curves(metrics: Mapping[str, Any]) -> bytes:
    by_overlap = [plots.curve_by_overlap(f"{count:,} boxes", metrics, count) for count in reached_counts(metrics)]
    by_count = [plots.curve_by_count(f"at IoU {overlap}", metrics, overlap) for overlap in HEADLINE_OVERLAPS]
    figure, (left, right) = plots.new_figure(2, 4)
    plots.draw_by_overlap(by_overlap[::-1], "Recall", left)
    plots.draw_by_count([plots.curve_by_count("average (AR)", metrics, None), *by_count], "Recall", right)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
