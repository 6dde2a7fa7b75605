"""Ultralytics' layout: a row for each object, which is a box or, for a mask, a polygon."""

from pathlib import Path

import numpy as np

from cascadekit.formats.labelled.folder import CLASS, Labelled, origin
from cascadekit.formats.labelled.outlines import outlines
from cascadekit.formats.records import Run


def write(labelled: Labelled, run: Run, folder: Path) -> None:
    """Write labels/ and data.yaml. A row has no confidence, as trainers refuse a sixth value."""
    (folder / "labels").mkdir()
    for name, record in labelled:
        corners = record.boxes.astype(float).reshape(-1, 2, 2)
        shapes = outlines(record) or np.stack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]], axis=1)
        rows = ("0" + " %.7f" * shape.size % tuple((shape / record.entry.size).ravel().tolist()) for shape in shapes)
        (folder / "labels" / name).with_suffix(".txt").write_text("".join(f"{row}\n" for row in rows))
    description = (
        f"# {origin(run)}\ntrain: images\nval: images\nnames:\n  0: {CLASS}\n"  # Ultralytics needs both splits
    )
    (folder / "data.yaml").write_text(description, "utf-8")
