"""One run: fit, propose, evaluate, and leave a folder with the results."""

import json
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from cascadekit.assembly.models import load, save
from cascadekit.assembly.settings import apply_settings
from cascadekit.assembly.spec import build, describe_cascade
from cascadekit.configs.recipe import Recipe, Training
from cascadekit.core.cascade import Cascade
from cascadekit.datasets import Dataset
from cascadekit.errors import ConfigError
from cascadekit.evaluation import evaluate
from cascadekit.experiment import records
from cascadekit.experiment.array_store import ArrayStore
from cascadekit.experiment.caching import with_cache
from cascadekit.experiment.comparing import Credits, mean_metrics
from cascadekit.experiment.leaks import without_tested
from cascadekit.experiment.settings import Machine, Settings
from cascadekit.experiment.starting import Scope, starting_from
from cascadekit.report import write_report
from cascadekit.training.kept_work import sharing_fits

FITS = "fits"  # a folder of the cache with a limit of its own, so that features never crowd out hours of training
LARGEST_FITS = 2 * 10**9
CACHED_TIMES = "Features may have come from the cache: set cache.enabled=false to measure the cascade's own times."


class Study(Protocol):
    """Takes the place of the standard evaluation, to draw or measure something else."""

    def run(self, run: Run) -> Mapping[str, Any]:
        """Write any pictures to `run.folder`, and return the plain data for its metrics.json."""


@dataclass(frozen=True)
class Command:
    """What the runs of one command share.

    Attributes:
        scratch: A folder that lasts as long as the command. Its name tells this command from all others.
        started: What has been cached since then is not dropped to make room.
    """

    scratch: Path
    started: float = field(default_factory=time.time)


@dataclass
class Run:
    """One run of an experiment. Each part is made when it is first asked for, so a study pays only for what it uses.

    Attributes:
        recipe: The cascade and its training options.
        settings: The rest of the config.
        machine: Paths and workers.
        folder: Where the results go.
        command: What it shares with the other runs.
        scope: What is trained of a model that it starts from.
        notes: What a reader of the results must know about the training.
        remarks: The same about the test sets.
        credits: After the evaluation, what a comparison needs of each test set.
    """

    recipe: Recipe
    settings: Settings
    machine: Machine
    folder: Path
    command: Command
    scope: Scope = "all"
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    credits: list[Credits] = field(default_factory=list)

    @property
    def blueprint(self) -> Cascade:
        """The cascade before its training, or the model that was named."""
        return self._plan[0]

    @property
    def training(self) -> Training:
        """The options of its training."""
        return self._plan[1]

    @cached_property
    def cascade(self) -> Cascade:
        """The fitted cascade. It is also saved in the folder."""
        cascade = self.blueprint
        if self.settings.model is None:
            if self.uses_cache:
                store = ArrayStore(self.machine.cache, int(self.settings.cache.gigabytes * 1e9), self.command.started)
                cascade = with_cache(cascade, store, repr(self.command))
            if self.machine.start or any(hasattr(component, "fit") for _, _, component in cascade.components()):
                cascade = self._fitted(cascade)
        save(cascade, self.folder / records.MODEL)
        return cascade

    @cached_property
    def test_sets(self) -> dict[str, Dataset]:
        """The images to test on, by dataset. A subset is the same whatever the seed, so that runs can be compared."""
        whole = self.machine.test_sets(self.settings.dataset)
        return {name: self.settings.test.of(dataset, seed=0) for name, dataset in whole.items()}

    @property
    def test_set(self) -> Dataset:
        """The images to test on, if they are of one dataset."""
        if len(self.test_sets) > 1:
            raise ConfigError(f"this study takes one dataset to test on, not {len(self.test_sets)}")
        return next(iter(self.test_sets.values()))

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

    @cached_property
    def _plan(self) -> tuple[Cascade, Training]:
        settings = self.machine.settings
        if self.settings.model is not None:
            return load(self.settings.model, **settings), self.recipe.training
        if self.machine.start is not None:
            return starting_from(load(self.machine.start, **settings), self.recipe, self.scope)
        apply_settings(cascade := self.recipe.cascade(), settings)
        return cascade, self.recipe.training

    def _fitted(self, cascade: Cascade) -> Cascade:
        describe_cascade(cascade)  # what cannot be saved fails now, not after the training
        whole = self.machine.training_set(self.settings.dataset)
        tested = [example.path for dataset in self.test_sets.values() for example in dataset]
        training_set = without_tested(whole, tested, self.training.unlabelled)
        self.notes += [f"Training data: {note}" for note in whole.notes]
        if shared := len(whole) - len(training_set):
            self.notes.append(f"{shared} training images are test images too, and were left out of the training")
        command, home = self.command, self.machine.cache if self.uses_cache else self.command.scratch
        with sharing_fits(ArrayStore(home / FITS, LARGEST_FITS, command.started), repr(command)):
            return self.training.fit(cascade, training_set, self.machine.jobs, command.scratch / str(os.getpid()))

    def _evaluate(self, title: str) -> dict[str, Any]:
        _, test_sets = self.blueprint, self.test_sets  # a fault in either shows before the training
        metrics, is_alone = {}, len(test_sets) == 1
        for number, (name, test_set) in enumerate(test_sets.items(), 1):
            evaluation = evaluate(self.cascade, test_set, self.machine.jobs, self.settings.top)
            self.remarks += [
                text if is_alone else f"{name}: {text}" for text in (*evaluation.warnings, *evaluation.notes)
            ]
            warnings = [*evaluation.warnings, *[CACHED_TIMES] * self.uses_cache]
            evaluation = replace(evaluation, warnings=warnings, notes=[*evaluation.notes, *self.notes])
            if self.settings.report and is_alone:
                write_report(evaluation, self.folder / records.REPORT, title)
            elif self.settings.report:
                file = re.sub(r"\W+", "-", f"report {number} {name[-40:]}")
                write_report(evaluation, self.folder / f"{file}.html", f"{title} on {name}")
            metrics[name] = evaluation.metrics()
            self.credits.append(Credits.of(evaluation))
        return next(iter(metrics.values())) if is_alone else mean_metrics(metrics, self.credits)
