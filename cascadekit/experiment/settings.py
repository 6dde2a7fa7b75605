"""What one run is asked to do, checked, and where this machine keeps things."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cascadekit.configs.recipe import Subset, section
from cascadekit.core.components import Component, Limits, checked_parameters, signature
from cascadekit.datasets import Dataset, read_dataset
from cascadekit.errors import ConfigError


@dataclass(frozen=True)
class Splits(Component):
    """Where the images to fit on and to test on are.

    Attributes:
        path: The dataset, absolute or below the data folder.
        train: The split to fit on; None is all of it.
        test: The split to test on; None is all of it.
        test_path: Another dataset to test on.
        origin: As for `read_dataset`, like `keypoints` and `exif`.
    """

    path: str
    train: str | None = None
    test: str | None = None
    test_path: str | None = None
    origin: int = 1
    keypoints: bool = False
    exif: bool | None = None


@dataclass(frozen=True)
class Caching(Component):
    """Whether features are cached, and the most disk space that they take."""

    enabled: bool = True
    gigabytes: Annotated[float, Limits(gt=0, le=1e9)] = 6


@dataclass(frozen=True)
class Settings(Component):
    """The part of an experiment's config that is not the cascade and its training."""

    dataset: Splits
    test: Subset
    cache: Caching
    top: Annotated[int, Limits(ge=1)] = 1000
    model: str | None = None
    study: dict[str, Any] | None = None
    report: bool = True

    @staticmethod
    def of(config: Mapping[str, Any]) -> "Settings":
        """Read a composed config."""
        values = {name: config[name] for name in signature(Settings) if name in config}
        return Settings(**checked_parameters(Settings, values | {"test": section(config, "test")}))


@dataclass(frozen=True)
class Machine:
    """The command's ordinary arguments, which all runs of a sweep share.

    Attributes:
        cache: The cache's folder.
        data: The folder that holds the datasets.
        dataset: Takes the place of the config's `dataset.path`.
        model: Takes the place of the config's `model`.
        jobs: Worker processes.
    """

    cache: Path
    data: Path | None = None
    dataset: Path | None = None
    model: str | None = None
    jobs: int = 1
    _datasets: dict[object, Dataset] = field(default_factory=dict, repr=False)

    def locate(self, path: str) -> Path:
        """Return where a path in a config points to."""
        if self.data is None and not Path(path).exists():
            raise ConfigError(f"cannot find {path}: pass the folder that holds it as --data, or set CASCADEKIT_DATA")
        return (self.data or Path()) / path

    def read(self, splits: Splits, *, for_test: bool) -> Dataset:
        """Read the training or the test split, once for all runs."""
        if (splits, for_test) not in self._datasets:
            other = splits.test_path if for_test else None
            path = self.locate(other) if other else self.dataset or self.locate(splits.path)
            split = splits.test if for_test else splits.train
            self._datasets[splits, for_test] = read_dataset(
                path, split, origin=splits.origin, keypoints=splits.keypoints, exif=splits.exif
            )
        return self._datasets[splits, for_test]
