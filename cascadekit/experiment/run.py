"""One run: fit, propose, evaluate, and leave a folder with the results."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from cascadekit.assembly.models import load, save
from cascadekit.assembly.spec import build
from cascadekit.configs.recipe import Recipe
from cascadekit.core.cascade import Cascade
from cascadekit.datasets import Dataset
from cascadekit.evaluation import evaluate
from cascadekit.experiment import records
from cascadekit.experiment.array_store import ArrayStore
from cascadekit.experiment.caching import with_cache
from cascadekit.experiment.settings import Machine, Settings
from cascadekit.report import write_report

CACHED_TIMES = "Features may have come from the cache: set cache.enabled=false to measure the cascade's own times."


class Study(Protocol):
    """Takes the place of the standard evaluation, to draw or measure something else."""

    def run(self, run: "Run") -> Mapping[str, Any]:
        """Write any pictures to `run.folder`, and return the plain data for its metrics.json."""


@dataclass
class Run:
    """One run of an experiment. Each part is made when it is first asked for, so a study pays only for what it uses.

    Attributes:
        recipe: The cascade and its training options.
        settings: The rest of the config.
        machine: Paths and workers.
        folder: Where the results go.
        started: When the sweep began. What it has cached since is not dropped to make room.
    """

    recipe: Recipe
    settings: Settings
    machine: Machine
    folder: Path
    started: float

    @cached_property
    def blueprint(self) -> Cascade:
        """The unfitted cascade, or the model that was named."""
        return self.recipe.cascade() if self.settings.model is None else load(self.settings.model)

    @cached_property
    def cascade(self) -> Cascade:
        """The fitted cascade. It is also saved in the folder."""
        cascade = self.blueprint
        if self.settings.model is None:
            if self.uses_cache:
                limit = int(self.settings.cache.gigabytes * 1e9)
                cascade = with_cache(cascade, ArrayStore(self.machine.cache, limit, self.started), str(self.started))
            if any(hasattr(component, "fit") for _, _, component in cascade.components()):
                training_set = self.machine.read(self.settings.dataset, for_test=False)
                self._warn_of_leak(training_set)
                cascade = self.recipe.training.fit(cascade, training_set, self.machine.jobs)
        save(cascade, self.folder / records.MODEL)
        return cascade

    @cached_property
    def test_set(self) -> Dataset:
        """The images to test on. A subset of them is the same whatever the seed, so that runs can be compared."""
        return self.settings.test.of(self.machine.read(self.settings.dataset, for_test=True), seed=0)

    @property
    def uses_cache(self) -> bool:
        """A named model is run as it is, so its times are its own."""
        return self.settings.cache.enabled and self.settings.model is None

    def execute(self, title: str) -> dict[str, Any]:
        """Do the work, and return the metrics after saving them."""
        study = self.settings.study
        metrics = self._evaluate(title) if study is None else dict(build("study", study).run(self))
        (self.folder / records.METRICS).write_text(json.dumps(metrics, indent=1), "utf-8")
        return metrics

    def _evaluate(self, title: str) -> dict[str, Any]:
        _, test_set = self.blueprint, self.test_set  # a fault in either shows before the training
        evaluation = evaluate(self.cascade, test_set, self.machine.jobs, self.settings.top)
        if self.uses_cache:
            evaluation = replace(evaluation, warnings=[*evaluation.warnings, CACHED_TIMES])
        if self.settings.report:
            write_report(evaluation, self.folder / records.REPORT, title)
        return evaluation.metrics()

    def _warn_of_leak(self, training_set: Dataset) -> None:
        tested = {example.path for example in self.test_set}
        if shared := sum(example.path in tested for example in training_set):
            logging.getLogger("cascadekit").warning("%d test images are in the training split too.", shared)
