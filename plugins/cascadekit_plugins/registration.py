"""Registers the built-in components, configs and models, through the hook that any plugin uses."""

from pathlib import Path

import cascadekit_conf
from cascadekit import Registry, hookimpl

COMPONENTS: dict[str, dict[str, type]] = {
    "analysis": {},
    "source": {},
    "feature": {},
    "ranker": {},
    "refiner": {},
    "selector": {},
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
