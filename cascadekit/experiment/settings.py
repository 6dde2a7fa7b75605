"""What one run is asked to do, checked, and where this machine keeps things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cascadekit.configs.recipe import Subset, section
from cascadekit.core.cascade import LARGEST_TOP
from cascadekit.core.components import Component, Limits, checked_parameters, signature
from cascadekit.datasets import Dataset, read_dataset
from cascadekit.errors import ConfigError

READING = ("origin", "keypoints", "exif", "crowds", "scale", "skip_missing", "value_range")


@dataclass(frozen=True)
class Part(Component):
    """A dataset, absolute or below the data folder, and one of its splits. None is all of it."""

    path: str
    split: str | None = None


@dataclass(frozen=True)
class Splits(Component):
    """Where the images to fit on and to test on are.

    Attributes:
        path: The dataset, absolute or below the data folder.
        train: The split to fit on; None is its training split if it has one, and else all of it.
        test: The split to test on; None is all of it.
        test_path: Another dataset to test on, or several. One that is only a path has the split `test`.
        origin: As for `read_dataset`, like all that follow.
    """

    path: str
    train: str | None = None
    test: str | None = None
    test_path: str | Annotated[tuple[str | Part, ...], Limits(min_length=1)] | None = None
    origin: int | None = None
    keypoints: bool = False
    exif: bool | None = None
    crowds: bool | None = None
    scale: bool | None = None
    skip_missing: bool = False
    value_range: tuple[float, float] | None = None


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
    top: Annotated[int, Limits(ge=1, le=LARGEST_TOP)] = 1000
    model: str | None = None
    study: dict[str, Any] | None = None
    report: bool = True

    @staticmethod
    def of(config: Mapping[str, Any]) -> Settings:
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
        tests: Whole datasets that take the place of the config's test images.
        start: The model that each run starts from.
        settings: For the cascade's components, such as `device`.
    """

    cache: Path
    data: Path | None = None
    dataset: Path | None = None
    model: str | None = None
    jobs: int = 1
    tests: Sequence[Path] = ()
    start: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    _datasets: dict[object, Dataset] = field(default_factory=dict, repr=False)

    def locate(self, path: str) -> Path:
        """Return where a path in a config points to."""
        if self.data is None and not Path(path).exists():
            raise ConfigError(f"cannot find {path}: pass the folder that holds it as --data, or set CASCADEKIT_DATA")
        return (self.data or Path()) / path

    def training_set(self, splits: Splits) -> Dataset:
        """Read the training split."""
        return self._read(self.dataset or self.locate(splits.path), splits.train, splits, training=True)

    def test_sets(self, splits: Splits) -> dict[str, Dataset]:
        """Read the datasets to test on, by short names."""
        places: list[tuple[Path, str | None]]
        if self.tests:
            places = [(path, None) for path in self.tests]
        elif splits.test_path:
            given = [splits.test_path] if isinstance(splits.test_path, str) else splits.test_path
            parts = [Part(part, splits.test) if isinstance(part, str) else part for part in given]
            places = [(self.locate(part.path), part.split) for part in parts]
        else:
            places = [(self.dataset or self.locate(splits.path), splits.test)]
        names = _short_names([(*path.resolve().parts, *filter(None, [split])) for path, split in places])
        if len(set(names)) < len(names):
            raise ConfigError("a dataset to test on is named twice")
        return {name: self._read(*place, splits) for name, place in zip(names, places, strict=True)}

    def _read(self, path: Path, split: str | None, splits: Splits, training: bool = False) -> Dataset:
        """Read each once for all runs."""
        options = {name: getattr(splits, name) for name in READING}
        key = path, split, training, *options.values()
        if key not in self._datasets:
            self._datasets[key] = read_dataset(path, split, training=training, **options)
        return self._datasets[key]


def _short_names(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """Drop the folders that all paths share, at the start and at the end."""
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, paths)) > 1 and len({path[end] for path in paths}) == 1:
            paths = [path[rest] for path in paths]
    return ["/".join(path) for path in paths]
