"""An evaluation's figures as tables of text, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from cascadekit.core.cascade import UNCALIBRATED
from cascadekit.evaluation.protocols import PROTOCOLS

Table = list[list[str]]  # the first row holds the headings


def summary(metrics: Mapping[str, Any]) -> str:
    """Return the main figures of `Evaluation.metrics` for a person to read."""
    keys = [f"ar@{count}" for count in reached_counts(metrics)]
    overall = [["", "value", "95% interval"]] + [
        [key.upper(), f"{metrics[key]:.3f}", "{:.3f} to {:.3f}".format(*metrics["intervals"][key])]
        for key in (*keys, "mabo")
    ]
    by_size = [["size", "objects", *(key.upper() for key in keys)]] + [
        [name, f"{group['objects']:,}", *(f"{group[key]:.3f}" for key in keys)]
        for name, group in metrics["by_size"].items()
    ]
    heading = (
        "{images:,} images, {objects:,} objects, {boxes_per_image:,.0f} boxes an image".format_map(metrics)
        + (f", {metrics['ms_per_image']:.1f} ms an image" if "ms_per_image" in metrics else "")
        + f"\nProtocol {metrics['protocol']}: {PROTOCOLS[metrics['protocol']]}."
    )
    remarks = [f"Warning: {text}" for text in metrics["warnings"]] + [f"Note: {text}" for text in metrics["notes"]]
    tables = overall, by_size, detection_table(metrics), reliability_table(metrics), layer_table(metrics)
    parts = ["\n".join([heading, *remarks]), *(_aligned(table) for table in tables if table)]
    return "\n\n".join(parts + [UNCALIBRATED] * (metrics.get("calibrated") is False))


def detection_table(metrics: Mapping[str, Any]) -> Table:
    """Return AP50 and the figures at the cut. It is empty for boxes without scores."""
    if "ap50" not in metrics:
        return []
    table = [["objects at IoU 0.5", "value"], ["AP50", f"{metrics['ap50']:.3f}"]]
    if cut := metrics.get("at_cut"):
        formats = {"precision": ".3f", "recall": ".3f", "boxes_per_image": ",.1f"}
        for key, style in formats.items():
            name = f"{key.replace('_per_', ' an ')} at confidence {cut['confidence']:.2f}"
            table.append([name, "none" if cut[key] is None else format(cut[key], style)])
    return table


def reliability_table(metrics: Mapping[str, Any]) -> Table:
    """Return the share of correct boxes for each tenth of confidence. It is empty if there are no confidences."""
    rows = [
        [
            "{from:.1f} to {to:.1f}".format_map(row),
            f"{row['boxes']:,}",
            f"{row['confidence']:.3f}",
            f"{row['correct']:.3f}",
        ]
        for row in metrics.get("reliability", ())
    ]
    return [["confidence", "boxes", "mean", "share correct"], *rows] if rows else []


def reached_counts(metrics: Mapping[str, Any]) -> list[int]:
    """Return the numbers of boxes that have figures, without those that `top` cut short."""
    return [int(count) for count in metrics["curves"]["recall_by_overlap"] if int(count) <= metrics["top"]]


def layer_table(metrics: Mapping[str, Any]) -> Table:
    """Return what the sources and each layer did. It is empty for proposals from a file."""
    if "layers" not in metrics:
        return []
    sources = metrics["sources"]
    table = [
        ["", "windows in", "windows out", "AR of all", "AR lost", "ms"],
        ["sources", "", f"{sources['windows']:,.0f}", f"{sources['ar']:.3f}", "", f"{sources['ms']:.1f}"],
    ]
    formats = {"windows_in": ",.0f", "windows_out": ",.0f", "ar": ".3f", "ar_lost": ".3f", "ms": ".1f"}
    for number, layer in enumerate(metrics["layers"], 1):
        table.append([f"layer {number}", *(format(layer[key], style) for key, style in formats.items())])
    return table


def _aligned(table: Table) -> str:
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others, strict=True)]) for row in table)
