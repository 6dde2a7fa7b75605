"""Figure 2: what the prior has learned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cascadekit import Component, ConfigError
from cascadekit_plugins.sources.prior import BINS, TABLES, Prior

if TYPE_CHECKING:
    from cascadekit.experiment import Run

PANELS = (
    ("p(width, height)", "Width", "Height"),
    ("p(row | height)", "Centre row", "Height"),
    ("p(column | width)", "Centre column", "Width"),
)


@dataclass(frozen=True)
class PriorTables(Component):
    """Draws the three tables of the cascade's prior, and gives the mean size of its windows."""

    def run(self, run: Run) -> dict[str, Any]:
        from matplotlib.colors import PowerNorm

        from cascadekit.report import new_figure

        prior = next((source for source in run.cascade.sources if isinstance(source, Prior)), None)
        if prior is None:
            raise ConfigError("the study prior_tables needs a cascade with the source prior")
        tables = [prior.learned(name, (BINS, BINS)) for name in TABLES]
        figure, panels = new_figure(len(PANELS))
        for axes, table, (title, across, up) in zip(panels, tables, PANELS, strict=True):
            # Without the root, the few cells that a large window's centre can take would outshine the rest.
            figure.colorbar(axes.imshow(table, origin="lower", extent=(0, 1, 0, 1), norm=PowerNorm(0.5)))
            axes.set(title=title, xlabel=across, ylabel=up)
        figure.savefig(run.folder / "prior.png", dpi=70)
        centres = (np.arange(BINS) + 0.5) / BINS
        return {
            "mean_width": float(tables[0].sum(axis=0) @ centres),
            "mean_height": float(tables[0].sum(axis=1) @ centres),
        }
