"""A composed config, checked: which cascade to fit, on which images and how."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from cascadekit.cascade import Cascade
from cascadekit.components import Component, Limits, checked_parameters
from cascadekit.configs.shortcuts import apply_shortcuts
from cascadekit.datasets import Dataset
from cascadekit.errors import ConfigError
from cascadekit.spec import build_cascade


@dataclass(frozen=True)
class Subset(Component):
    """The part of a dataset to use.

    Attributes:
        images: So many images, drawn by the seed. A smaller number gives a subset of a larger one.
        classes: Only objects of these classes, and only images that have one.
        difficult: Whether difficult objects count.
        truncated: Whether truncated objects count.
    """

    images: Annotated[int, Limits(ge=1)] | None = None
    classes: Annotated[tuple[str, ...], Limits(min_length=1)] | None = None
    difficult: bool = True
    truncated: bool = True

    def of(self, dataset: Dataset, seed: int) -> Dataset:
        """Return that part, in the dataset's order."""
        dataset = dataset.filtered(difficult=self.difficult, truncated=self.truncated, classes=self.classes)
        examples = [example for example in dataset if self.classes is None or len(example.boxes)]
        rows = np.random.default_rng(seed).permutation(len(examples))[: self.images]
        return replace(dataset, examples=tuple(examples[row] for row in sorted(rows)))


@dataclass(frozen=True)
class Training(Subset):
    """The images to fit on. `mirror` adds their mirror images for the layers."""

    mirror: bool = False


@dataclass(frozen=True)
class Recipe:
    """The plain spec of a cascade, and its training options."""

    spec: Mapping[str, Any]
    training: Training

    def cascade(self) -> Cascade:
        """Build the unfitted cascade."""
        return build_cascade(self.spec)


def read_recipe(config: Mapping[str, Any]) -> Recipe:
    """Apply the shortcuts, and let the options that are set win over those in the cascade's own config."""
    spec = section(config, "cascade")
    options = section(spec, "train") | section(config, "train")
    spec.pop("train", None)
    if config.get("seed") is not None:
        spec["seed"] = config["seed"]
    return Recipe(apply_shortcuts(spec, config), Training(**checked_parameters(Training, options)))


def section(config: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the values under a key that are not null."""
    values = config.get(key)
    if not isinstance(values, Mapping | None):
        raise ConfigError(f"{key} must be a mapping, not {values!r}")
    return {name: value for name, value in (values or {}).items() if value is not None}
