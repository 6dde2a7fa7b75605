"""Figures 3 and 4: the maps that the paper's features read."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cascadekit import Component
from cascadekit_plugins.analyses.oriented_edges import oriented_edge_maps
from cascadekit_plugins.analyses.superpixels import Superpixels
from cascadekit_plugins.features.boundary_integral import boundary_map

if TYPE_CHECKING:
    from cascadekit.experiment import Run


@dataclass(frozen=True)
class FeatureMaps(Component):
    """Draws the superpixels and boundary map behind SS and BI, or the edge maps behind BE and WS.

    Attributes:
        maps: Which of the two.
        photograph: One that scikit-image ships.
    """

    maps: Literal["boundaries", "edges"] = "boundaries"
    photograph: Literal["astronaut", "chelsea", "coffee"] = "coffee"

    def run(self, run: Run) -> dict[str, Any]:
        from scipy import ndimage
        from skimage import data

        scene = run.blueprint.scene(getattr(data, self.photograph)())
        path = run.folder / f"{self.maps}.jpg"
        if self.maps == "edges":
            edges = oriented_edge_maps(scene.image)
            panels = {f"Gradient at {45 * index}°": edges[..., index] / edges.max() for index in range(edges.shape[2])}
            _draw({"Photograph": scene.image, **panels}, path)
            return {"strongest_edge": float(edges.max())}
        superpixels = scene.get(Superpixels())
        labels = superpixels.labels
        coloured = np.dstack([ndimage.mean(plane, labels, labels) for plane in np.moveaxis(scene.image, 2, 0)]) / 255
        _draw({"Photograph": scene.image, "Superpixels": coloured, "Boundary map": boundary_map(superpixels)}, path)
        return {"superpixels": len(superpixels.sizes)}


def _draw(pictures: Mapping[str, np.ndarray], path: Path) -> None:
    from cascadekit.report import new_figure

    figure, panels = new_figure(len(pictures))
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray_r", vmin=0, vmax=1)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=6 * len(panels))
    figure.savefig(path, dpi=240 / len(panels), bbox_inches="tight")
