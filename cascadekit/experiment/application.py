"""Runs Hydra's own composition, sweeper and launcher.

`@hydra.main` is not used: its argument parser fails on Python 3.14, and it knows no ordinary path arguments.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from hydra._internal.hydra import Hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cascadekit.assembly.models import load
from cascadekit.assembly.settings import settings_of
from cascadekit.configs.composition import hydra_started, starting_overrides
from cascadekit.configs.recipe import RECIPE_KEYS, read_recipe
from cascadekit.configs.shortcuts import refuse_lost_overrides
from cascadekit.configs.starting_model import CONFIG_NAME
from cascadekit.configs.yaml_data import plain
from cascadekit.core.components import signature
from cascadekit.errors import CascadekitError, ConfigError, InputError
from cascadekit.experiment import records
from cascadekit.experiment.output import Output
from cascadekit.experiment.run import Command, Run
from cascadekit.experiment.settings import Machine, Settings
from cascadekit.experiment.starting import scope_of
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
    start = None if machine.start is None else load(machine.start, **machine.settings)
    overrides = starting_overrides(overrides, start)
    with hydra_started(user_folder, start), TemporaryDirectory(prefix="cascadekit-") as scratch:
        hydra = cast(Hydra, GlobalHydra.instance().hydra)
        own = hydra.compose_config(ROOT, overrides, RunMode.MULTIRUN).hydra
        is_sweep = multirun or own.mode == RunMode.MULTIRUN
        folder = (out or Path(own.sweep.dir if is_sweep else own.run.dir)).absolute()
        if "${" in str(folder):
            raise InputError(f"Hydra cannot write to {folder}, as it reads ${{ as an interpolation")
        output, task = Output(folder, overwrite, _inputs(machine, user_folder)), _Task(machine, Command(Path(scratch)))
        with output.staging() as stage:
            # A resolver carries the path past the override grammar, which breaks on many characters.
            OmegaConf.register_new_resolver(OUT_RESOLVER, lambda: str(stage), replace=True)
            if is_sweep:
                arguments = [*overrides, "hydra.mode=MULTIRUN", f"hydra.sweep.dir=${{{OUT_RESOLVER}:}}"]
                outcomes = [job.return_value for batch in hydra.multirun(ROOT, task, arguments) for job in batch]
            else:
                outcomes = [hydra.run(ROOT, task, [*overrides, f"hydra.run.dir=${{{OUT_RESOLVER}:}}"]).return_value]
                if outcomes[0].error is not None:
                    raise outcomes[0].error
            return _published(outcomes, output, stage)


def _published(outcomes: Sequence[Outcome], output: Output, stage: Path) -> tuple[str, list[Outcome]]:
    """Complete results never give way to those of a sweep in which a run has failed."""
    stays = any(outcome.error for outcome in outcomes) and bool(output.earlier())
    folder = stage if stays else output.folder
    outcomes = [replace(own, folder=folder / own.folder.relative_to(stage.resolve())) for own in outcomes]
    table, runs = summarise(outcomes, stage)
    if stays:
        logger.warning("A run failed, so the earlier results stay. The new ones are in %s", folder)
    else:
        read = [path for outcome in outcomes for path in outcome.inputs]
        replace(output, inputs={*output.inputs, *read}).publish(stage, runs)
        logger.info("The results are in %s", folder)
    return table, outcomes


def _inputs(machine: Machine, user_folder: Path | None) -> list[Path]:
    named = machine.model, machine.start, *machine.settings.values()
    configs = [] if user_folder is None else [path for path in user_folder.rglob("*.yaml") if not _is_written(path)]
    return [*(Path(name) for name in named if isinstance(name, str)), *configs]


def _is_written(config: Path) -> bool:
    """Results may lie inside the config folder."""
    return config.with_name(records.RECORD).exists() or config.name == "multirun.yaml"


@dataclass
class _Task:
    """What Hydra calls for each run. It returns errors, so that a sweep keeps its other results."""

    machine: Machine
    command: Command

    def __call__(self, config: DictConfig) -> Outcome:
        job = HydraConfig.get()
        overrides = cast(list[str], OmegaConf.to_container(job.overrides.task))  # as typed, not interpolated
        overrides = [override for override in overrides if override != f"cascade={CONFIG_NAME}"]
        outcome = Outcome(Path(job.runtime.output_dir).resolve(), overrides)
        if job.mode == RunMode.MULTIRUN:
            logger.info("Run %s: %s", outcome.folder.name, " ".join(outcome.overrides))
        try:
            return self._run(plain(config), outcome)
        except (CascadekitError, OmegaConfBaseException, OSError) as error:
            return replace(outcome, error=error)

    def _run(self, config: dict[str, Any], outcome: Outcome) -> Outcome:
        machine = self.machine
        if machine.model is not None:
            config["model"] = machine.model
        if machine.start is not None and config.get("model") is not None:
            raise ConfigError(
                "--from trains a model further, and --model or model= uses one as it is: give one of them"
            )
        _refuse_unused(config, outcome.overrides)
        recipe, settings = read_recipe(config, signature(Settings)), Settings.of(config)
        run = Run(recipe, settings, machine, outcome.folder, self.command, scope_of(config, outcome.overrides))
        metrics = run.execute(" ".join(outcome.overrides) or "Experiment")
        facts: dict[str, Any] = {"overrides": outcome.overrides, "data": machine.data, "dataset": machine.dataset}
        facts |= {"tests": list(machine.tests), "from": machine.start, "settings": machine.settings}
        records.write_records(run.folder, run.blueprint, {**vars(settings), "train": run.training}, facts)
        named = settings.model, *settings_of(run.blueprint).values()
        return replace(
            outcome,
            metrics=metrics,
            credits=run.credits,
            notes=[*run.notes, *run.remarks],
            inputs=[Path(name) for name in named if isinstance(name, str)],
            is_timed=not run.uses_cache,
        )


def _refuse_unused(config: Mapping[str, Any], overrides: Sequence[str]) -> None:
    refuse_lost_overrides(config, overrides)
    if config.get("model") is not None:
        for override in overrides:
            if override.lstrip("+~").partition("=")[0].partition(".")[0] in RECIPE_KEYS:
                raise ConfigError(f"{override} has no effect, as the model {config['model']} is used as it is")
