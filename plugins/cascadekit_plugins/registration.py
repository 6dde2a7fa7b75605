"""Registers the built-in components, configs and models, through the hook that any plugin uses."""

from pathlib import Path

import cascadekit_conf
from cascadekit import Registry, hookimpl
from cascadekit_plugins.analyses.backbone import Backbone
from cascadekit_plugins.analyses.network import Network
from cascadekit_plugins.analyses.sam import SamEncoder
from cascadekit_plugins.features.attached import Attached
from cascadekit_plugins.features.boundary_edges import BoundaryEdges
from cascadekit_plugins.features.boundary_integral import BoundaryIntegral
from cascadekit_plugins.features.geometry import Geometry
from cascadekit_plugins.features.head import Head
from cascadekit_plugins.features.pooled import Pooled
from cascadekit_plugins.features.straddling import Straddling
from cascadekit_plugins.features.symmetry import WindowSymmetry
from cascadekit_plugins.rankers.linear import Linear
from cascadekit_plugins.rankers.mlp import MlpRanker
from cascadekit_plugins.rankers.ridge import Ridge
from cascadekit_plugins.rankers.structured import RankBest, RankTruth
from cascadekit_plugins.refiners.head import HeadRefiner
from cascadekit_plugins.refiners.mlp import MlpRefiner
from cascadekit_plugins.refiners.sam import SamDecoder
from cascadekit_plugins.refiners.sam_votes import SamVotes
from cascadekit_plugins.selectors.coverage import Coverage
from cascadekit_plugins.selectors.greedy import Greedy
from cascadekit_plugins.selectors.proportional import Proportional
from cascadekit_plugins.selectors.voxel import Voxel
from cascadekit_plugins.sources.anchors import Anchors
from cascadekit_plugins.sources.detector import Detector
from cascadekit_plugins.sources.file import ProposalsFile
from cascadekit_plugins.sources.grid import Grid
from cascadekit_plugins.sources.grouping import Grouping
from cascadekit_plugins.sources.prior import Prior
from cascadekit_plugins.sources.saliency import Saliency
from cascadekit_plugins.sources.superpixel_boxes import SuperpixelPairs, SuperpixelSingles, SuperpixelTriples
from cascadekit_plugins.sources.uniform import Uniform
from cascadekit_plugins.studies import register_studies

COMPONENTS: dict[str, dict[str, type]] = {
    "analysis": {
        "backbone": Backbone,
        "network": Network,
        "sam": SamEncoder,
    },
    "source": {
        "anchors": Anchors,
        "detector": Detector,
        "file": ProposalsFile,
        "grid": Grid,
        "grouping": Grouping,
        "prior": Prior,
        "saliency": Saliency,
        "sp1": SuperpixelSingles,
        "sp12": SuperpixelPairs,
        "sp123": SuperpixelTriples,
        "uniform": Uniform,
    },
    "feature": {
        "attached": Attached,
        "be": BoundaryEdges,
        "bi": BoundaryIntegral,
        "geometry": Geometry,
        "head": Head,
        "pooled": Pooled,
        "ss": Straddling,
        "ws": WindowSymmetry,
    },
    "ranker": {
        "linear": Linear,
        "mlp": MlpRanker,
        "rr": Ridge,
        "srb": RankTruth,
        "srk": RankBest,
    },
    "refiner": {
        "head": HeadRefiner,
        "mlp": MlpRefiner,
        "sam": SamDecoder,
        "sam_votes": SamVotes,
    },
    "selector": {
        "coverage": Coverage,
        "greedy": Greedy,
        "proportional": Proportional,
        "voxel": Voxel,
    },
}


@hookimpl
def cascadekit_register(registry: Registry) -> None:
    """Add everything that this package ships."""
    for kind, components in COMPONENTS.items():
        for name, component in components.items():
            registry.add(kind, name, component)
    register_studies(registry)
    registry.add_configs(Path(cascadekit_conf.__file__).parent)
    for path in sorted(Path(__file__).with_name("models").glob("*.safetensors")):
        registry.add_model(path.stem, path)
