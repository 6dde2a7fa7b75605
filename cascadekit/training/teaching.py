"""Pseudo-labels: a teacher's objects join those of a dataset, or label images that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from cascadekit.array_files import load_arrays, save_arrays
from cascadekit.assembly.identity import identify
from cascadekit.assembly.models import load
from cascadekit.boxes import best_matches
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import Component, Limits
from cascadekit.core.masks import Masks
from cascadekit.core.proposals import Proposals
from cascadekit.core.windows import MASKS
from cascadekit.datasets.example import Example
from cascadekit.errors import ConfigError, InputError
from cascadekit.formats import number_in, read_proposals
from cascadekit.images.files import images_below, read_header
from cascadekit.ordering import suppress
from cascadekit.parallel import map_images

LABEL = "model-labelled"
LABEL_FIELDS = ("boxes", "labels", "difficult", "truncated", "coco", "weights", "ignored", "masks", "share")
SAME_OBJECT = 0.55  # a box with a higher IoU with a known object is no new one
SAME_OUTLINE = 0.8  # a mask whose box has a higher IoU with an object is that object's


@dataclass(frozen=True)
class Teacher(Component):
    """A model, or the files that one has written, whose objects become pseudo-labels.

    Attributes:
        model: A model's name or file. It labels the images with `find`.
        proposals: Files in its stead, by the images' ids. Their scores are confidences, or logarithms of those.
        confidence: Objects below this are left out. By default a model's own cut, and 0.5 for files.
        weight: A pseudo-label counts for its confidence times this, where a person's label counts 1.
        labelled: Whether it also adds objects to the images that have labels.
        settings: Keywords for `load`.
    """

    model: str | None = None
    proposals: tuple[str, ...] = ()
    confidence: Annotated[float, Limits(ge=0, le=1)] | None = None
    weight: Annotated[float, Limits(gt=0, le=1)] = 1.0
    labelled: bool = True
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model is None) == (not self.proposals):
            raise ConfigError("a teacher needs either a model or proposals files")

    def objects(self, examples: Sequence[Example], jobs: int, folder: Path) -> Iterator[Proposals | None]:
        """Yield each image's objects, or None if no file has it. A model's are kept in `folder`, to resume from."""
        if self.model is not None:
            model = load(self.model, **self.settings)
            sample = (model.find(example.image(), 0, id=example.id) for example in examples[:1])
            folder = folder / f"teacher-{identify(model, self.confidence, sample=lambda: list(sample)).digest}"
            folder.mkdir(parents=True, exist_ok=True)
            yield from map_images(partial(_found, model, self.confidence, folder), examples, jobs, "Teacher")
            return
        table: dict[str, Proposals] = {}
        for path in self.proposals:
            own = _with_confidences(read_proposals(path), path)
            if shared := own.keys() & table.keys():
                raise InputError(f"two of a teacher's files have an image {min(shared)!r}: give each image its own id")
            table |= own
        found = [table.get(str(example.id), table.get(str(number_in(example.id)))) for example in examples]
        if all(objects is None for objects in found):
            raise InputError(f"no training image has its id in the teacher's {', '.join(self.proposals)}")
        least = 0.5 if self.confidence is None else self.confidence
        for example, objects in zip(examples, found, strict=True):
            if objects and objects.size != example.size and _states_size(objects):
                raise InputError(f"the teacher saw {example.path} at {objects.size}, not at {example.size}")
            yield None if objects is None else objects[objects.scores >= least]


def unlabelled_examples(folder: Path, value_range: tuple[float, float] | None = None) -> list[Example]:
    """Return the images below a folder, with the ids that `propose` gives them."""
    if not folder.is_dir() or not (paths := images_below(folder)):
        raise InputError(f"{folder} is not a folder with images")
    ids = (path.relative_to(folder).with_suffix("").as_posix() for path in paths)
    return [
        Example(id, path, read_header(path).size(True), value_range=value_range)
        for id, path in zip(ids, paths, strict=True)
    ]


def taught(
    labelled: Sequence[Example], unlabelled: Sequence[Example], teachers: Sequence[Teacher], jobs: int, folder: Path
) -> list[Example]:
    """Return all the examples with their pseudo-labels. An unlabelled image that no teacher knows is left out."""
    if unlabelled and not teachers:
        raise ConfigError("unlabelled images need a teacher to label them, such as --teacher sam")
    examples, is_known = [*labelled, *unlabelled], np.arange(len(labelled) + len(unlabelled)) < len(labelled)
    for teacher in teachers:
        start = 0 if teacher.labelled else len(labelled)
        for index, objects in enumerate(teacher.objects(examples[start:], jobs, folder), start):
            if objects is not None:
                examples[index], is_known[index] = _extended(examples[index], objects, teacher.weight), True
    return [example for example, known in zip(examples, is_known, strict=True) if known]


def _states_size(objects: Proposals) -> bool:
    """The boxes' extent stands in for the size where a file states none."""
    return objects.masks is not None or objects.size != tuple(np.ceil(objects.boxes[:, 2:].max(axis=0)))


def _with_confidences(table: dict[str, Proposals], path: str) -> dict[str, Proposals]:
    scores = np.concatenate([[0], *(objects.scores for objects in table.values())])
    if scores.max() > 1 or (scores.min() < 0 < scores.max()):
        raise InputError(f"the scores in {path} are not confidences: write the file with `cascadekit find`")
    if scores.min() < 0:
        table = {id: replace(objects, scores=np.exp(objects.scores)) for id, objects in table.items()}
    return table


def _found(model: Cascade, confidence: float | None, folder: Path, example: Example) -> Proposals:
    path = folder / identify([value for name, value in vars(example).items() if name not in LABEL_FIELDS]).digest
    if (arrays := load_arrays(path)) is None:
        objects = model.find(example.image(), confidence, id=example.id)
        runs = {str(row): own for row, own in enumerate(objects.masks.runs)} if objects.masks else {}
        save_arrays(arrays := {"boxes": objects.boxes, "scores": objects.scores, **runs}, path)
    boxes, scores = arrays.pop("boxes"), arrays.pop("scores")
    masks = {MASKS: Masks((arrays[str(row)] for row in range(len(boxes))), example.size)} if arrays else {}
    return Proposals(boxes, scores, example.size, masks)


def _extended(example: Example, objects: Proposals, weight: float) -> Example:
    new = objects[best_matches(objects.boxes, example.boxes)[0] < SAME_OBJECT]
    new = new[suppress(new.boxes, new.scores, SAME_OBJECT, len(new))]
    boxes, count, known = np.concatenate([example.boxes, new.boxes]), len(new), len(example.boxes)
    masks = None
    if objects.masks is not None or example.masks is not None:
        empty = np.array([example.size[0] * example.size[1]], np.uint32)
        runs = [*(example.masks.runs if example.masks else [empty] * known), *[empty] * count]
        for row, (overlap, owner) in enumerate(zip(*best_matches(boxes, objects.boxes), strict=True)):
            if objects.masks and overlap > SAME_OUTLINE and len(runs[row]) == 1:
                runs[row] = objects.masks.runs[owner]
        masks = Masks(runs, example.size)
    return replace(
        example,
        boxes=boxes,
        labels=(*(example.labels or ("",) * known), *[LABEL] * count),
        difficult=(*(example.difficult or (False,) * known), *[False] * count),
        truncated=(*(example.truncated or (False,) * known), *[False] * count),
        weights=np.concatenate([example.trust, weight * new.scores]),
        masks=masks,
        coco=None,
    )
