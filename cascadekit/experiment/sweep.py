"""One table and one plot across the runs of a sweep."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cascadekit.evaluation.bootstrap import Estimate
from cascadekit.experiment import records
from cascadekit.experiment.comparing import Credits, difference
from cascadekit.report import comparison_figure

LONGEST_LEGEND = 45
MEAN = "mean"


@dataclass(frozen=True)
class Outcome:
    """How one run ended: with metrics or with an error.

    Attributes:
        credits: For each test set, what a comparison needs.
        notes: What must stand with its figures.
        inputs: The files that its config named.
        is_timed: Whether no cache shortened its times.
    """

    folder: Path
    overrides: Sequence[str]
    metrics: Mapping[str, Any] | None = None
    error: Exception | None = None
    credits: Sequence[Credits] = ()
    notes: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    is_timed: bool = False


def summarise(outcomes: Sequence[Outcome], folder: Path) -> tuple[str, list[dict[str, Any]]]:
    """Write the table and the plot. Return the table, and each run's overrides and paired differences as data.

    Runs are named by the overrides in which they differ.
    """
    shared = set.intersection(*(set(outcome.overrides) for outcome in outcomes)) if len(outcomes) > 1 else ()
    names = [" ".join(o for o in outcome.overrides if o not in shared) or "defaults" for outcome in outcomes]
    rows, runs = [], []
    for name, outcome in zip(names, outcomes, strict=True):
        first = next(other for other in outcomes if _objects(other) == _objects(outcome))
        against = "" if first is outcomes[0] else f" from run {first.folder.name}"
        error = None if outcome.error is None else str(outcome.error)
        run: dict[str, Any] = {"run": outcome.folder.name, "overrides": outcome.overrides, "error": error}
        for test, metrics, part in _tests(outcome):
            differences = {} if first is outcome else _differences(outcome.credits[part], first.credits[part], metrics)
            heading = {"run": outcome.folder.name, "settings": _code(name), **({"test": test} if test else {})}
            rows.append(heading | _cells(metrics, differences, against, outcome.is_timed))
            if differences:  # the mean comes last
                run |= {"against": first.folder.name, "differences": {k: v._asdict() for k, v in differences.items()}}
        runs.append(run)
    table = "\n\n".join([_markdown(rows), *_notes(outcomes)])
    (folder / records.TABLE).write_text(table + "\n", "utf-8", "replace")
    curves = {
        _legend(name, number, names): outcome.metrics
        for number, (name, outcome) in enumerate(zip(names, outcomes, strict=True))
        if outcome.metrics and "curves" in outcome.metrics
    }
    if curves:
        tops = {metrics["top"] for metrics in curves.values()}
        comparison_figure(curves, tops.pop() if len(tops) == 1 else 1000).savefig(folder / records.PLOT)
    return table, runs


def _legend(name: str, number: int, names: Sequence[str]) -> str:
    """A long name would squeeze the plot to nothing, so it is cut, and numbered like its row of the table."""
    if len(name) > LONGEST_LEGEND:
        return f"{number}: …{name[-LONGEST_LEGEND:]}"
    return name if names.count(name) == 1 else f"{number}: {name}"


def _objects(outcome: Outcome) -> list[str]:
    return [credits.objects for credits in outcome.credits]


def _tests(outcome: Outcome) -> Iterator[tuple[str, Mapping[str, Any] | None, slice]]:
    """Yield each row's test set, its metrics, and which of the run's credits are its own."""
    if outcome.metrics is None or len(outcome.credits) < 2:
        yield "", outcome.metrics, slice(None)
        return
    for index, (name, metrics) in enumerate(outcome.metrics["datasets"].items()):
        yield _code(name), metrics, slice(index, index + 1)
    yield MEAN, outcome.metrics, slice(None)


def _counts(metrics: Mapping[str, Any]) -> list[int]:
    return sorted({min(100, metrics["top"]), min(1000, metrics["top"]), metrics["top"]})


def _differences(
    own: Sequence[Credits], first: Sequence[Credits], metrics: Mapping[str, Any] | None
) -> dict[str, Estimate]:
    counts = _counts(metrics) if own and metrics else []
    return {f"ar@{count}": found for count in counts if (found := difference(own, first, count))}


def _cells(
    metrics: Mapping[str, Any] | None, differences: Mapping[str, Estimate], against: str, is_timed: bool
) -> dict[str, str]:
    if metrics is None:
        return {"status": "failed"}
    if "curves" not in metrics:  # a study's own figures
        return {key: f"{round(value, 4):,}" for key, value in metrics.items() if isinstance(value, int | float)}
    cells = {"boxes": f"{metrics['boxes_per_image']:,.0f}"}
    for key in (f"ar@{count}" for count in _counts(metrics)):
        low, high = metrics["intervals"][key]
        cells[key.upper()] = f"{metrics[key]:.3f} ± {(high - low) / 2:.3f}"
        paired = "{:+.3f} ({:+.3f} to {:+.3f})".format(*differences[key]) + against if key in differences else ""
        cells[f"Δ {key.upper()}"] = paired
    cells |= {key.upper(): f"{metrics[key]:.3f}" for key in ("mabo", "ap50") if key in metrics}
    if is_timed and "ms_per_image" in metrics:
        cells["ms"] = f"{metrics['ms_per_image']:.1f}"
    return cells


def _notes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for note in dict.fromkeys(note for outcome in outcomes for note in outcome.notes):
        runs = [outcome.folder.name for outcome in outcomes if note in outcome.notes]
        text = " ".join(note.replace("<", "\\<").replace("[", "\\[").split())
        yield f"Note: {text}" if len(runs) == len(outcomes) else f"Note on run {', '.join(runs)}: {text}"


def _code(text: str) -> str:
    return "`{}`".format(" ".join(text.replace("`", "'").replace("|", "\\|").split()))


def _markdown(rows: Sequence[Mapping[str, str]]) -> str:
    keys = [key for key in dict.fromkeys(key for row in rows for key in row) if any(row.get(key) for row in rows)]
    widths = {key: max(len(key), *(len(row.get(key, "")) for row in rows)) for key in keys}
    lines = [{key: key for key in widths}, {key: "-" * width for key, width in widths.items()}, *rows]
    return "\n".join(f"| {' | '.join(line.get(key, '').ljust(n) for key, n in widths.items())} |" for line in lines)
