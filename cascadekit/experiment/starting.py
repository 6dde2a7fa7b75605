"""What a run with `--from` trains. The runs of a sweep must train the same parts, or they cannot be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from cascadekit.configs.recipe import Recipe, Training
from cascadekit.configs.shortcuts import PARTS
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import needs_fitting
from cascadekit.training.steps import freeze

Scope = Literal["all", "layers", "last layer"]


def scope_of(config: Mapping[str, Any], overrides: Sequence[str]) -> Scope:
    """Tell what to train by the options that are named, not by their values, so `add_feature=none` is a control."""
    keys = [override.lstrip("+~").partition("=")[0] for override in overrides]
    if config.get("source") is not None or any(key.startswith(("cascade.sources", "cascade.layers")) for key in keys):
        return "layers"
    return "last layer" if any(config.get(group) is not None for group in PARTS) else "all"


def starting_from(model: Cascade, recipe: Recipe, scope: Scope) -> tuple[Cascade, Training]:
    """Return the recipe's cascade with the model's weights, and the options that train it. `train.refit` wins."""
    cascade, training = recipe.starting_from(model)
    if recipe.training.refit is not None or scope == "all":
        return cascade, training
    trained = "layers/" if scope == "layers" else f"layers/{len(cascade.layers) - 1}/"
    for place, _, part in cascade.components():
        if hasattr(part, "fit") and not needs_fitting(part) and not place.startswith(trained):
            freeze(part)
    return cascade, replace(training, refit=True)
