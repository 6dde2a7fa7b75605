"""Runs Hydra's own composition, sweeper and launcher.

`@hydra.main` is not used: its argument parser fails on Python 3.14, and it knows no ordinary path arguments.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from hydra._internal.hydra import Hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cascadekit.configs.composition import hydra_started
from cascadekit.configs.recipe import RECIPE_KEYS, read_recipe
from cascadekit.configs.shortcuts import refuse_lost_overrides
from cascadekit.configs.yaml_data import plain
from cascadekit.core.components import signature
from cascadekit.errors import CascadekitError, ConfigError, InputError
from cascadekit.experiment import records
from cascadekit.experiment.run import Run
from cascadekit.experiment.settings import Machine, Settings
from cascadekit.experiment.sweep import Outcome, summarise

ROOT = "experiment_command"
OUT_RESOLVER = "cascadekit.out"

logger = logging.getLogger("cascadekit")


def run_experiment(
    overrides: Sequence[str],
    machine: Machine,
    *,
    multirun: bool = False,
    out: Path | None = None,
    overwrite: bool = False,
    user_folder: Path | None = None,
) -> tuple[str, list[Outcome]]:
    """Run once or sweep, and return the table of results and each run's outcome."""
    with hydra_started(user_folder):
        hydra = cast(Hydra, GlobalHydra.instance().hydra)
        own = hydra.compose_config(ROOT, list(overrides), RunMode.MULTIRUN).hydra
        is_sweep = multirun or own.mode == RunMode.MULTIRUN
        folder = (out or Path(own.sweep.dir if is_sweep else own.run.dir)).absolute()
        if "${" in str(folder):
            raise InputError(f"Hydra cannot write to {folder}, as it reads ${{ as an interpolation")
        if not overwrite and (taken := records.earlier_results(folder)):
            raise InputError(f"{taken[0]} exists: choose another --out, or pass --overwrite")
        # A resolver carries the path past the override grammar, which breaks on many characters.
        OmegaConf.register_new_resolver(OUT_RESOLVER, lambda: str(folder), replace=True)
        if is_sweep:
            arguments = [*overrides, "hydra.mode=MULTIRUN", f"hydra.sweep.dir=${{{OUT_RESOLVER}:}}"]
            batches = hydra.multirun(ROOT, _Task(machine), arguments)
            outcomes = [job.return_value for batch in batches for job in batch]
        else:
            job = hydra.run(ROOT, _Task(machine), [*overrides, f"hydra.run.dir=${{{OUT_RESOLVER}:}}"])
            outcomes = [job.return_value]
            if outcomes[0].error is not None:
                raise outcomes[0].error
    table = summarise(outcomes, folder)
    logger.info("The results are in %s", folder)
    return table, outcomes


@dataclass
class _Task:
    """What Hydra calls for each run. It returns errors, so that a sweep keeps its other results."""

    machine: Machine
    started: float = field(default_factory=time.time)

    def __call__(self, config: DictConfig) -> Outcome:
        job = HydraConfig.get()
        overrides = cast(list[str], OmegaConf.to_container(job.overrides.task))  # as typed, not interpolated
        outcome = Outcome(Path(job.runtime.output_dir), overrides)
        if job.mode == RunMode.MULTIRUN:
            logger.info("Run %s: %s", outcome.folder.name, " ".join(outcome.overrides))
        try:
            return self._run(plain(config), outcome)
        except (CascadekitError, OmegaConfBaseException, OSError) as error:
            return replace(outcome, error=error)

    def _run(self, config: dict[str, Any], outcome: Outcome) -> Outcome:
        if self.machine.model is not None:
            config["model"] = self.machine.model
        _refuse_unused(config, outcome.overrides)
        recipe, settings = read_recipe(config, signature(Settings)), Settings.of(config)
        with records.staging(outcome.folder) as folder:
            run = Run(recipe, settings, self.machine, folder, self.started)
            metrics = run.execute(" ".join(outcome.overrides) or "Experiment")
            facts = {"overrides": outcome.overrides, "data": self.machine.data, "dataset": self.machine.dataset}
            records.write_records(folder, run.blueprint, {**vars(settings), "train": recipe.training}, facts)
        return replace(outcome, metrics=metrics, is_timed=not run.uses_cache)


def _refuse_unused(config: Mapping[str, Any], overrides: Sequence[str]) -> None:
    refuse_lost_overrides(config, overrides)
    if config.get("model") is not None:
        for override in overrides:
            if override.lstrip("+~").partition("=")[0].partition(".")[0] in RECIPE_KEYS:
                raise ConfigError(f"{override} has no effect, as the model {config['model']} is used as it is")
