"""One table and one plot across the runs of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cascadekit.experiment import records
from cascadekit.report import comparison_figure

LONGEST_LEGEND = 45


@dataclass(frozen=True)
class Outcome:
    """How one run ended: with metrics or with an error. `is_timed` says that no cache shortened its times."""

    folder: Path
    overrides: Sequence[str]
    metrics: Mapping[str, Any] | None = None
    error: Exception | None = None
    is_timed: bool = False


def summarise(outcomes: Sequence[Outcome], folder: Path) -> str:
    """Write the table and the plot, and return the table. Runs are named by the overrides in which they differ."""
    shared = set.intersection(*(set(outcome.overrides) for outcome in outcomes)) if len(outcomes) > 1 else ()
    names = [" ".join(o for o in outcome.overrides if o not in shared) or "defaults" for outcome in outcomes]
    rows = [
        {"run": outcome.folder.name, "settings": f"`{name}`".replace("|", "\\|"), **_cells(outcome)}
        for name, outcome in zip(names, outcomes, strict=True)
    ]
    table = _markdown(rows)
    (folder / records.TABLE).write_text(table + "\n", "utf-8")
    curves = {
        _legend(name, number, names): outcome.metrics
        for number, (name, outcome) in enumerate(zip(names, outcomes, strict=True))
        if outcome.metrics and "curves" in outcome.metrics
    }
    if curves:
        tops = {metrics["top"] for metrics in curves.values()}
        comparison_figure(curves, tops.pop() if len(tops) == 1 else 1000).savefig(folder / records.PLOT)
    return table


def _legend(name: str, number: int, names: Sequence[str]) -> str:
    """A long name would squeeze the plot to nothing, so it is cut, and numbered like its row of the table."""
    if len(name) > LONGEST_LEGEND:
        return f"{number}: …{name[-LONGEST_LEGEND:]}"
    return name if names.count(name) == 1 else f"{number}: {name}"


def _cells(outcome: Outcome) -> dict[str, str]:
    metrics = outcome.metrics
    if metrics is None:
        return {"status": "failed"}
    if "curves" not in metrics:  # a study's own figures
        return {key: f"{round(value, 4):,}" for key, value in metrics.items() if isinstance(value, int | float)}
    cells = {"boxes": f"{metrics['boxes_per_image']:,.0f}"}
    for count in sorted({min(100, metrics["top"]), min(1000, metrics["top"]), metrics["top"]}):
        low, high = metrics["intervals"][f"ar@{count}"]
        cells[f"AR@{count}"] = f"{metrics[f'ar@{count}']:.3f} ± {(high - low) / 2:.3f}"
    cells["MABO"] = f"{metrics['mabo']:.3f}"
    if outcome.is_timed and "ms_per_image" in metrics:
        cells["ms"] = f"{metrics['ms_per_image']:.1f}"
    return cells


def _markdown(rows: Sequence[Mapping[str, str]]) -> str:
    widths = {key: max(len(key), *(len(row.get(key, "")) for row in rows)) for row in rows for key in row}
    lines = [{key: key for key in widths}, {key: "-" * width for key, width in widths.items()}, *rows]
    return "\n".join(f"| {' | '.join(line.get(key, '').ljust(n) for key, n in widths.items())} |" for line in lines)
