"""What each kind of component must withstand."""

import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import safetensors.numpy

from cascadekit.assembly.registry import Registry
from cascadekit.assembly.spec import build, describe
from cascadekit.boxes import as_boxes
from cascadekit.core.cascade import Cascade
from cascadekit.core.components import origin, state_of
from cascadekit.core.interfaces import METHODS
from cascadekit.core.windows import TRUTH, Windows
from cascadekit.errors import CascadekitError, ConfigError
from cascadekit.testing.comparison import are_equal, arrays_in
from cascadekit.testing.subject import Case, Subject


@dataclass(frozen=True)
class Check:
    """One check of one component. Calling it raises AssertionError if the component fails."""

    function: Callable[[Subject], None]
    subject: Subject

    @property
    def name(self) -> str:
        """What is checked, such as "flat_images"."""
        return self.function.__name__

    def __call__(self) -> None:
        try:
            self.function(self.subject)
        except (CascadekitError, _FailureError) as error:
            raise AssertionError(f"{self.subject.name} fails {self.name}: {error}") from error

    def __str__(self) -> str:
        return f"{self.subject.name}-{self.name}"


def conformance_checks(kind: str, component: Any, cascade: Cascade | None = None) -> list[Check]:
    """Return the checks that apply to a component. None of them has run yet.

    Args:
        kind: "analysis", "source", "feature", "ranker", "refiner" or "selector".
        component: An instance, or a function as a feature. If it has yet to be fitted, a copy is, on made-up images.
        cascade: One that holds the component, if that needs named analyses, columns of a source or, being fitted
            already, the features that it was fitted on.
    """
    if kind not in METHODS:
        raise ConfigError(f"unknown kind {kind!r}; known: {', '.join(METHODS)}")
    subject = Subject(kind, component, cascade)
    functions = [
        valid_output,
        determinism,
        untouched_inputs,
        flat_images,
        tiny_images,
        threads,
        pickling,
        save_and_load,
    ]
    if kind not in ("analysis", "source"):
        functions += [empty_windows, one_pixel_windows]
    if kind == "feature":
        functions += [constant_columns, truth_rows]
    if subject.is_last_selector:
        functions += [prefixes]
    if subject.is_fitted_here:
        functions += [repeatable_fit]
    return [Check(function, subject) for function in functions]


def valid_output(subject: Subject) -> None:
    """The result has the interface's shape and is finite."""
    _withstands(subject, "wide", "tall")


def flat_images(subject: Subject) -> None:
    """Images of one colour give valid results."""
    _withstands(subject, "black", "white")


def tiny_images(subject: Subject) -> None:
    """Images one pixel wide or high give valid results."""
    _withstands(subject, "dot", "row", "column")


def determinism(subject: Subject) -> None:
    """The same input gives the same result, whatever came between."""
    first = arrays_in(subject.call(subject.case("wide")))
    subject.call(subject.case("tall"))
    again = arrays_in(subject.call(subject.case("wide")))
    _expect(are_equal(first, again), "the same input gave different results; draw random numbers from scene.rng")


def untouched_inputs(subject: Subject) -> None:
    """Neither the arguments nor the shared results of analyses change."""
    case, fresh = subject.case("wide"), subject.case("wide")
    subject.call(case)
    _expect(are_equal(case.scene.image, fresh.scene.image), "it changed the image")
    for name in ("windows", "columns", "scores"):
        _expect(are_equal(getattr(case, name), getattr(fresh, name)), f"it changed the {name} that it was given")
    for key, result in case.scene.results.items():
        expected = fresh.scene.shared(key) if isinstance(key, str) else fresh.scene.get(key)
        _expect(are_equal(result, expected), f"it changed the result of the analysis {key!r}")


def threads(subject: Subject) -> None:
    """Calls from several threads at once give the results of calls in turn."""
    images = ["wide", "tall"]
    expected = [arrays_in(subject.call(subject.case(image))) for image in images]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(subject.call, [subject.case(image) for image in images * 2]))
    _expect(are_equal(list(map(arrays_in, results)), expected * 2), "threads gave other results; keep no scratch data")


def pickling(subject: Subject) -> None:
    """A copy that was sent to a worker after use gives the same result."""
    expected = subject.call(subject.case("wide"))
    try:
        twin = pickle.loads(cloudpickle.dumps(subject.component))
    except Exception as error:
        raise _FailureError(f"it cannot be pickled: {error}") from error
    _expect(are_equal(subject.call(subject.case("wide"), twin), expected), "a pickled copy gave another result")


def save_and_load(subject: Subject) -> None:
    """Its parameters and `state`, which are all that a model file keeps, give the same result."""
    component, registry = subject.component, Registry()
    registry.add(subject.kind, subject.name, origin(component))
    twin = build(subject.kind, describe(subject.kind, component, registry), registry)
    for name in getattr(component, "settings", ()):
        object.__setattr__(twin, name, getattr(component, name))
    if hasattr(component, "fit"):
        _expect(bool(state_of(component)), "`fit` left nothing in `state`")
        twin.state = safetensors.numpy.load(safetensors.numpy.save(state_of(component)))
    results = [subject.call(subject.case("wide"), one) for one in (component, twin)]
    _expect(are_equal(*results), "a copy built from its parameters and `state` gave another result")


def empty_windows(subject: Subject) -> None:
    """No windows give an empty result."""
    case = subject.case("wide")
    subject.call(Case(case.scene, case.windows.head(0), case.columns[:0], case.scores[:0], 0))


def one_pixel_windows(subject: Subject) -> None:
    """Single pixels in the corners and between pixels give valid results, as do lines and the whole image."""
    scene = subject.scene("wide")
    width, height = scene.width, scene.height
    corners = [(0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1), (3.5, 4.5), (3.5, 4.5)]
    lines = [(0, height - 1, width, height), (width - 1, 0, width, height), (0, 0, width, height)]
    subject.call(subject.case_with_boxes("wide", as_boxes([*((x, y, x + 1, y + 1) for x, y in corners), *lines])))


def constant_columns(subject: Subject) -> None:
    """A feature gives as many columns for one image or window as for another."""
    cases = [subject.case(image) for image in ("wide", "tall", "wide")]
    cases[-1] = replace(cases[-1], windows=cases[-1].windows.head(1))
    counts = {subject.call(case).shape[1] for case in cases}
    _expect(len(counts) == 1, f"its number of columns varies: {sorted(counts)}")


def truth_rows(subject: Subject) -> None:
    """The ground-truth rows that training appends do not change the values of the others."""
    case = subject.case("wide")
    # Few rows against many, so that the truth rows would move any maximum or mean.
    real, others = case.windows.head(3), case.windows.boxes[3:]
    joined = Windows.join([real, Windows(others, {TRUTH: np.ones(len(others), np.float32)})])
    alone, together = (subject.call(replace(case, windows=windows))[: len(real)] for windows in (real, joined))
    _expect(np.allclose(alone, together, 1e-3, 1e-4), "rows flagged by windows.is_truth changed the other rows")


def prefixes(subject: Subject) -> None:
    """A cascade's last selector gives, for a smaller budget, the start of its answer for a larger one."""
    case = subject.case("wide")
    rows, scores = subject.call(replace(case, budget=len(case.windows)))
    for budget in {min(budget, len(case.windows)) for budget in (1, 10, case.budget)}:
        start = subject.call(replace(case, budget=budget))
        _expect(are_equal(start, (rows[:budget], scores[:budget])), f"a budget of {budget} gave no prefix")


def repeatable_fit(subject: Subject) -> None:
    """The same data and seed give the same `state`."""
    again = subject.component_of(subject.trained())
    _expect(are_equal(state_of(again), state_of(subject.component)), "two fits differ; use the seed that `fit` gets")


class _FailureError(Exception):
    """A component did not do what a check expects."""


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _FailureError(otherwise)


def _withstands(subject: Subject, *images: str) -> None:
    for image in images:
        for path, array in arrays_in(subject.call(subject.case(image))).items():
            _expect(bool(np.isfinite(array).all()), f"result{path} holds NaN or infinity for the image {image!r}")
