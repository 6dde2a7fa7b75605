"""Registers the built-in components, configs and models, through the hook that any plugin uses."""

from pathlib import Path

import cascadekit_conf
from cascadekit import Registry, hookimpl
from cascadekit_plugins.analyses.backbone import Backbone
from cascadekit_plugins.analyses.network import Network
from cascadekit_plugins.features.attached import Attached
from cascadekit_plugins.features.geometry import Geometry
from cascadekit_plugins.features.head import Head
from cascadekit_plugins.features.pooled import Pooled
from cascadekit_plugins.rankers.mlp import MlpRanker
from cascadekit_plugins.refiners.mlp import MlpRefiner
from cascadekit_plugins.selectors.coverage import Coverage
from cascadekit_plugins.sources.anchors import Anchors
from cascadekit_plugins.sources.grouping import Grouping

COMPONENTS: dict[str, dict[str, type]] = {
    "analysis": {
        "backbone": Backbone,
        "network": Network,
    },
    "source": {
        "anchors": Anchors,
        "grouping": Grouping,
    },
    "feature": {
        "attached": Attached,
        "geometry": Geometry,
        "head": Head,
        "pooled": Pooled,
    },
    "ranker": {
        "mlp": MlpRanker,
    },
    "refiner": {
        "mlp": MlpRefiner,
    },
    "selector": {
        "coverage": Coverage,
    },
}


@hookimpl
def cascadekit_register(registry: Registry) -> None:
    """Add everything that this package ships."""
    for kind, components in COMPONENTS.items():
        for name, component in components.items():
            registry.add(kind, name, component)
    registry.add_configs(Path(cascadekit_conf.__file__).parent)
    for path in sorted(Path(__file__).with_name("models").glob("*.safetensors")):
        registry.add_model(path.stem, path)
