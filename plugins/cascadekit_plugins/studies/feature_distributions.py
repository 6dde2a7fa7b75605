"""Figure 6: each feature's values in windows that fit an object and in windows that do not."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from cascadekit import Cascade, Component, ConfigError, Example, InputError, Limits, describe_cascade
from cascadekit.boxes import best_matches

if TYPE_CHECKING:
    from cascadekit.experiment import Run

BINS = 1000
DRAWN_BINS = 40


@dataclass(frozen=True)
class FeatureDistributions(Component):
    """Draws histograms of the first layer's features, which must give one value from 0 to 1 each.

    Its figure for a feature is the chance that a good window has a higher value than a bad one.

    Attributes:
        good: The least overlap of a good window.
        bad: Bad windows have less overlap than this.
    """

    good: Annotated[float, Limits(gt=0, le=1)] = 0.7
    bad: Annotated[float, Limits(gt=0, le=1)] = 0.3

    def run(self, run: Run) -> dict[str, Any]:
        from cascadekit.parallel import map_images
        from cascadekit.report import new_figure

        names = [feature["name"] for feature in describe_cascade(run.cascade)["layers"][0]["features"]]
        counts = np.zeros((len(names), 2, BINS))
        for histograms in map_images(partial(self._histograms, run.cascade), run.test_set, run.machine.jobs):
            counts += histograms
        if not counts.size or not counts.sum(axis=2).all():
            raise InputError("feature_distributions needs a feature, and both good and bad windows among the sources'")
        shares = counts / counts.sum(axis=2, keepdims=True)
        figure, panels = new_figure(len(names))
        for axes, name, pair in zip(panels, names, shares, strict=True):
            for share, meaning in zip(pair, (f"overlap ≥ {self.good}", f"overlap < {self.bad}"), strict=True):
                axes.stairs(share.reshape(DRAWN_BINS, -1).sum(axis=1), np.linspace(0, 1, DRAWN_BINS + 1), label=meaning)
            axes.set(xlabel=name, ylabel="Share of windows")
            axes.legend(frameon=False)
        figure.savefig(run.folder / "distributions.png", dpi=70)
        return {name: float(good @ (bad.cumsum() - bad / 2)) for name, (good, bad) in zip(names, shares, strict=True)}

    def _histograms(self, cascade: Cascade, example: Example) -> np.ndarray:
        scene, layer = cascade.scene(example.image(), id=example.id), cascade.layers[0]
        windows = cascade.pools(scene, depth=0)[0]
        columns = layer.columns(scene, windows)
        if columns.shape[1] != len(layer.features) or (columns < -1e-3).any() or (columns > 1.001).any():
            raise ConfigError("feature_distributions needs features that give one value from 0 to 1 each")
        overlaps = best_matches(windows.boxes, scene.from_original(example.boxes))[0]
        bins = np.clip(columns.T * BINS, 0, BINS - 1).astype(np.intp)
        groups = overlaps >= self.good, overlaps < self.bad
        return np.reshape(
            [[np.bincount(row[group], minlength=BINS) for group in groups] for row in bins], (-1, 2, BINS)
        )
