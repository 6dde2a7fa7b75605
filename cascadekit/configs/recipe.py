"""A composed config, checked: which cascade to fit, on which images and how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from cascadekit.assembly.spec import build_cascade
from cascadekit.configs.shortcuts import PARTS, apply_shortcuts
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import Component, Limits, checked_parameters
from cascadekit.core.layer import Layer
from cascadekit.datasets import Dataset
from cascadekit.errors import ConfigError
from cascadekit.training.fitting import train

RECIPE_KEYS = ("cascade", "train", "seed", *PARTS)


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

    def of(self, dataset: Dataset, seed: int | tuple[int, int]) -> Dataset:
        """Return that part, in the dataset's order."""
        dataset = dataset.filtered(difficult=self.difficult, truncated=self.truncated, classes=self.classes)
        examples = [example for example in dataset if self.classes is None or len(example.boxes)]
        rows = np.random.default_rng(seed).permutation(len(examples))[: self.images]
        return replace(dataset, examples=tuple(examples[row] for row in sorted(rows)))


@dataclass(frozen=True)
class Training(Subset):
    """The images to fit on.

    Attributes:
        mirror: Fit the layers on their mirror images too.
        layer_images: Fit the layers on so many of them only. Analyses and sources still see them all.
        draw: Another number draws other subsets, without changing the cascade's seed.
    """

    mirror: bool = False
    layer_images: Annotated[int, Limits(ge=1)] | None = None
    draw: Annotated[int, Limits(ge=0)] = 0

    def fit(self, cascade: Cascade, dataset: Dataset, jobs: int = 1, workspace: Path | None = None) -> Cascade:
        """Return a copy of `cascade`, fitted on this part of a dataset."""
        seed = (cascade.seed, self.draw)
        examples = self.of(dataset, seed)
        fit = partial(train, jobs=jobs, mirror=self.mirror, workspace=workspace)
        if self.layer_images is None:
            return fit(cascade, examples)
        with_sources = replace(fit(replace(cascade, layers=[Layer()]), examples), layers=cascade.layers)
        return fit(with_sources, Subset(self.layer_images).of(examples, seed), refit=False)


@dataclass(frozen=True)
class Recipe:
    """The plain spec of a cascade, and its training options."""

    spec: Mapping[str, Any]
    training: Training

    def cascade(self) -> Cascade:
        """Build the unfitted cascade."""
        return build_cascade(self.spec)


def read_recipe(config: Mapping[str, Any], others: Iterable[str] = ()) -> Recipe:
    """Apply the shortcuts, and let the options that are set win over those in the cascade's own config.

    The config may also hold the keys in `others`, and `vars` for a user's interpolations.
    """
    known = (*RECIPE_KEYS, *others, "vars")
    if unknown := [key for key in config if key not in known]:
        raise ConfigError(f"unknown option {unknown[0]!r}; known: {', '.join(known)}")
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
