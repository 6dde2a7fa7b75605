"""A composed config, checked: which cascade to fit, on which images and how."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from cascadekit.assembly.models import build_cascade
from cascadekit.configs.shortcuts import PARTS, apply_shortcuts
from cascadekit.configs.starting_model import inherit
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import Component, Limits, checked_parameters
from cascadekit.datasets import Dataset
from cascadekit.errors import ConfigError
from cascadekit.training.data import drawn
from cascadekit.training.fitting import train
from cascadekit.training.teaching import Teacher, taught, unlabelled_examples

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
        return replace(dataset, examples=tuple(drawn(examples, self.images, seed)))


@dataclass(frozen=True)
class Training(Subset):
    """The images to fit on.

    Attributes:
        mirror: Fit the layers on their mirror images too.
        layer_images: Fit the layers on so many of them only. Analyses and sources still see them all.
        draw: Another number draws other subsets, without changing the cascade's seed.
        refit: Whether fitted components are trained further. By default, unless parts were added or replaced.
        shares: How often each dataset, then each unlabelled folder, is drawn. By default, as often as it has images.
        unlabelled: Folders of images for the teachers to label.
        value_range: The values that stand for black and white in those, if they are not 8-bit.
        teachers: Their objects become pseudo-labels. Where two have found the same object, the first one's counts.
    """

    mirror: bool = False
    layer_images: Annotated[int, Limits(ge=1)] | None = None
    draw: Annotated[int, Limits(ge=0)] = 0
    refit: bool | None = None
    shares: tuple[Annotated[float, Limits(gt=0, le=1e9)], ...] | None = None
    unlabelled: tuple[str, ...] = ()
    value_range: tuple[float, float] | None = None
    teachers: dict[str, Teacher | None] = field(default_factory=dict)

    def fit(
        self, cascade: Cascade, datasets: Dataset | Sequence[Dataset], jobs: int = 1, workspace: Path | None = None
    ) -> Cascade:
        """Return a copy of `cascade`, fitted on this part of one or more datasets and on the teachers' labels."""
        datasets = [datasets] if isinstance(datasets, Dataset) else datasets
        parts = [list(self.of(dataset, (cascade.seed, self.draw))) for dataset in datasets]
        parts += [unlabelled_examples(Path(folder), self.value_range) for folder in self.unlabelled]
        if self.shares is not None:
            if len(self.shares) != len(parts):
                raise ConfigError(f"train.shares needs a number for each of the {len(parts)} datasets and folders")
            weighted = zip(parts, self.shares, strict=True)
            parts = [[replace(example, share=share / len(part)) for example in part] for part, share in weighted]
        labelled, unlabelled = (list(chain(*some)) for some in (parts[: len(datasets)], parts[len(datasets) :]))
        with TemporaryDirectory(prefix="cascadekit-") as scratch:
            teachers = [teacher for teacher in self.teachers.values() if teacher is not None]
            examples = taught(labelled, unlabelled, teachers, jobs, workspace or Path(scratch))
        options = {name: getattr(self, name) for name in ("mirror", "layer_images", "draw")}
        return train(cascade, examples, jobs=jobs, workspace=workspace, refit=self.refit is not False, **options)


@dataclass(frozen=True)
class Recipe:
    """The plain spec of a cascade, and its training options."""

    spec: Mapping[str, Any]
    training: Training

    def cascade(self) -> Cascade:
        """Build the unfitted cascade."""
        return build_cascade(self.spec)

    def starting_from(self, model: Cascade) -> tuple[Cascade, Training]:
        """Build the cascade with what a model has learned, and the options that keep the model where parts are new."""
        cascade = self.cascade()
        refit = inherit(cascade, model)
        return cascade, replace(self.training, refit=refit if self.training.refit is None else self.training.refit)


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
