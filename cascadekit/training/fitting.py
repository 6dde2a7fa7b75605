"""Trains a cascade, or fine-tunes a fitted one and checks that this helped."""

import copy
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cascadekit.core.cascade import Cascade
from cascadekit.core.components import needs_fitting
from cascadekit.datasets.example import Example
from cascadekit.errors import InputError, PluginError
from cascadekit.evaluation import evaluate
from cascadekit.parallel import kept_workers
from cascadekit.training.calibration import calibrated
from cascadekit.training.data import drawn, held_back
from cascadekit.training.steps import Steps

COUNTS = (100, 1000)
CHANCE = 0.01  # of average recall; on a few images, equally good models differ by more

logger = logging.getLogger("cascadekit")


@kept_workers()
def train(
    cascade: Cascade,
    examples: Sequence[Example],
    *,
    jobs: int = 1,
    mirror: bool = False,
    workspace: str | Path | None = None,
    refit: bool = True,
    layer_images: int | None = None,
    draw: int = 0,
) -> Cascade:
    """Return a fitted and calibrated copy of `cascade`.

    A cascade that is fitted already is fine-tuned: its networks start from their weights, some images are held back,
    and recall on those is logged before and after. If it has clearly fallen, the weights stay as they were.

    Args:
        cascade: The cascade to fit. It is left as it is.
        examples: A dataset, or any annotated images.
        jobs: Worker processes.
        mirror: Train the layers on each image's mirror image too.
        workspace: A folder for what is finished so far, from which the same training resumes.
        refit: False keeps the state of fitted components, unless a new feature has changed their columns.
        layer_images: Fit the layers on so many of the images only. Analyses and sources see them all.
        draw: Another number draws other images for that.

    >>> import cascadekit, tempfile
    >>> from cascadekit.testing import sample_examples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fitted = train(cascadekit.from_config("paper"), sample_examples(folder, 2))
    >>> fitted.layers[0].ranker.state["weights"].shape
    (4,)
    """
    cascade, examples = copy.deepcopy(cascade), list(examples)
    has_objects = any(len(example.boxes) for example in examples)
    learners = [part for _, _, part in cascade.components() if hasattr(part, "fit")]
    if not has_objects and any(refit or needs_fitting(part) for part in learners):
        raise InputError("there is nothing to train on: no image has an object")
    if not has_objects:
        return cascade
    before = _runnable(cascade, examples[0]) if learners and not any(map(needs_fitting, learners)) else None
    changed = [
        len(own.features) != len(old.features)
        for own, old in zip(cascade.layers, (before or cascade).layers, strict=True)
    ]
    if not (refit or any(changed)):
        before = None
    fitted_on, checked_on = held_back(examples, cascade.seed) if before else (examples, [])
    layer_examples = drawn(fitted_on, layer_images, (cascade.seed, draw))
    with ExitStack() as stack:
        root = Path(stack.enter_context(TemporaryDirectory(prefix="cascadekit-")) if workspace is None else workspace)
        Steps(cascade, fitted_on, layer_examples, jobs, mirror, [refit or flag for flag in changed], refit, root).run()
    if before is not None and (gain := _gain(before, cascade, checked_on, fitted_on, jobs)) < 0:
        if any(changed):
            logger.warning("The new features lowered recall: the model that you started from is the better one.")
        elif gain > -CHANCE:
            logger.warning("Recall fell slightly, which may be chance: compare both models on more images.")
        else:
            logger.warning("Training lowered recall, so the model keeps the weights that it had. Try more images.")
            cascade = before
    return calibrated(cascade, [*layer_examples, *checked_on], jobs)


def _runnable(cascade: Cascade, example: Example) -> Cascade | None:
    """Return a copy of a fitted cascade without the features that were added since, if it runs then."""
    cascade, pixels = copy.deepcopy(cascade), example.image()
    scene = cascade.scene(pixels, id=example.id)
    windows = cascade.pools(scene, depth=0)[-1]
    for layer in cascade.layers:
        while True:
            try:
                windows = layer.apply(scene, windows)
                break
            except InputError, PluginError:
                if len(layer.features) < 2:
                    return None
                layer.features = layer.features[:-1]
    return replace(cascade)


def _gain(before: Cascade, after: Cascade, unseen: list[Example], seen: list[Example], jobs: int) -> float:
    evaluations = [evaluate(cascade, unseen or seen, jobs) for cascade in (before, after)]
    old, new = np.array([[evaluation.average_recall(count) for count in COUNTS] for evaluation in evaluations])
    which = f"{len(unseen)} held-back images" if unseen else "the training images, as too few to hold any back"
    # A warning, because only those reach a program that has not set up logging.
    logger.warning("AR@100 / AR@1000 on %s: %.3f / %.3f before, %.3f / %.3f after", which, *old, *new)
    return float((new - old).mean())
