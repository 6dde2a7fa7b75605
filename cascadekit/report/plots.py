"""Recall curves. Each function takes evaluations, or their `metrics()`, by the name to show for them."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from cascadekit.errors import ConfigError
from cascadekit.evaluation import Evaluation

Results = Mapping[str, Evaluation | Mapping[str, Any]]
Curve = tuple[str, Sequence[float], Sequence[float]]  # name, x and y

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", ":", "-.")
LEGEND_ROW_INCHES = 0.19


def new_figure(panels: int = 1, curves: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure that pyplot does not know of, and its row of axes, with room below for a legend of `curves`."""
    figure = Figure((5.2 * panels, 3.9 + LEGEND_ROW_INCHES * curves), dpi=120, layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def comparison_figure(results: Results, count: int = 1000) -> Figure:
    """Return recall against overlap at `count` boxes, beside average recall against the number of boxes."""
    metrics = _metrics(results)
    figure, (left, right) = new_figure(2, len(results))
    plot_recall_by_overlap(metrics, count, left)
    plot_recall_by_count(metrics, axes=right)
    return figure


def plot_recall_by_overlap(results: Results, count: int = 1000, axes: Axes | None = None) -> Axes:
    """Draw recall against overlap at `count` boxes: a power of ten, or the evaluations' `top`."""
    curves = [curve_by_overlap(name, metrics, count) for name, metrics in _metrics(results).items()]
    return draw_by_overlap(curves, f"Recall with {count:,} boxes", axes)


def plot_recall_by_count(results: Results, overlap: float | None = None, axes: Axes | None = None) -> Axes:
    """Draw average recall, or recall at an `overlap` of 0.5, 0.7 or 0.9, against the number of boxes."""
    curves = [curve_by_count(name, metrics, overlap) for name, metrics in _metrics(results).items()]
    return draw_by_count(curves, "Average recall" if overlap is None else f"Recall at IoU {overlap}", axes)


def curve_by_overlap(name: str, metrics: Mapping[str, Any], count: int) -> Curve:
    """Return one curve of recall against overlap, with its AR after its name."""
    recall = _kept(metrics["curves"]["recall_by_overlap"], count)
    return f"{name} (AR {metrics[f'ar@{count}']:.3f})", metrics["curves"]["thresholds"], recall


def curve_by_count(name: str, metrics: Mapping[str, Any], overlap: float | None) -> Curve:
    """Return one curve against the number of boxes, which ends where the evaluation did."""
    curves = metrics["curves"]
    recall = curves["ar_by_count"] if overlap is None else _kept(curves["recall_by_count"], overlap)
    end = curves["counts"].index(metrics["top"]) + 1
    return name, curves["counts"][:end], recall[:end]


def draw_by_overlap(curves: Sequence[Curve], quantity: str, axes: Axes | None = None) -> Axes:
    """Draw curves whose x is an overlap."""
    axes = _draw(curves, quantity, axes)
    axes.set(xlabel="Overlap (IoU)", xlim=(0.5, 1))
    return axes


def draw_by_count(curves: Sequence[Curve], quantity: str, axes: Axes | None = None) -> Axes:
    """Draw curves whose x is a number of boxes."""
    axes = _draw(curves, quantity, axes)
    axes.set(xlabel="Boxes an image", xscale="log", xmargin=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return axes


def _draw(curves: Sequence[Curve], quantity: str, axes: Axes | None) -> Axes:
    axes = axes or new_figure(curves=len(curves))[1][0]
    lines = [
        axes.plot(x, y, color=colour, linestyle=dashes, linewidth=1.8, clip_on=False)[0]
        for (_, x, y), (dashes, colour) in zip(curves, cycle(product(DASHES, COLOURS)))
    ]
    axes.set(ylabel=quantity, ylim=(0, 1))
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(lines, ["?"] * len(lines), loc="upper left", bbox_to_anchor=(0, -0.16), frameon=False)
    for text, (name, _, _) in zip(legend.get_texts(), curves, strict=True):
        # Set afterwards, or matplotlib would hide a name that starts with "_" and parse one that holds "$".
        text.set(text=name, parse_math=False, usetex=False, fontsize=9)
    return axes


def _metrics(results: Results) -> dict[str, Mapping[str, Any]]:
    metrics = {name: result.metrics() if isinstance(result, Evaluation) else result for name, result in results.items()}
    if len(protocols := {entry["protocol"] for entry in metrics.values()}) > 1:
        raise ConfigError(f"results under different protocols cannot share a plot: {', '.join(sorted(protocols))}")
    return metrics


def _kept(curves: Mapping[str, Sequence[float]], key: float) -> Sequence[float]:
    if str(key) not in curves:
        raise ConfigError(f"there is no curve for {key}; known: {', '.join(curves)}")
    return curves[str(key)]
