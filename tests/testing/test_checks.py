"""Good components pass every check, and each check catches the fault that it is for."""

import itertools
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Layer, Windows
from cascadekit.assembly.spec import build
from cascadekit.ordering import best_first
from cascadekit.testing import conformance_checks
from tests.toys import TOYS, LeastSquares, Saturation, Scatter, Sum, area, serial, toys_registered

TICKS = itertools.count()


def scribbles_on_the_image(scene, windows):
    scene.image[0, 0] += 1
    return area(scene, windows)


def scribbles_on_an_analysis(scene, windows):
    scene.get(Saturation())[0, 0] = 9
    return area(scene, windows)


def scribbles_on_the_boxes(scene, windows):
    windows.boxes[:] = windows.boxes[::-1]
    return area(scene, windows)


def contrast(scene, windows):
    return area(scene, windows) + (0 if np.ptp(scene.image) else np.nan)


def second_row(scene, windows):
    return area(scene, windows) * scene.image[1, 0, 0]


def past_the_corner(scene, windows):
    return scene.image[windows.boxes[:, 1].astype(int) + 1, 0, 0]


def relative_area(scene, windows):
    return area(scene, windows) / area(scene, windows).max()


class Scratch:
    """Keeps a value between two steps, where the calls of a pool of threads meet."""

    def __init__(self):
        self.meeting = threading.Barrier(4, timeout=60)

    def compute(self, scene, windows):
        self.width = scene.width
        if threading.current_thread() is not threading.main_thread():
            self.meeting.wait()
        return np.full(len(windows), self.width)


class Secretive(LeastSquares):
    def fit(self, batches):
        super().fit(batches)
        self.bias = 1

    def score(self, columns):
        return super().score(columns) + getattr(self, "bias", 0)


class Unseeded(LeastSquares):
    def fit(self, batches):
        super().fit(batches)
        self.state["weights"] += next(TICKS)


class InPlaceRanker:
    def score(self, columns):
        columns *= 2
        return columns[:, 0]


class Spread:
    def select(self, scene, windows, scores, budget):
        rows = best_first(scores)[:: len(scores) // budget][:budget]
        return rows, scores[rows]


class Wandering:
    def generate(self, scene):
        return Windows(np.array([[0, 0, 2 + next(TICKS) % 7, 2]]))


class Dropping:
    def refine(self, scene, windows, columns):
        return windows.head(5)


@dataclass(frozen=True)
class Undefined:
    def compute(self, scene):
        return {"maps": [np.full(3, np.nan)]}


FAULTS = [
    ("valid_output", "feature", lambda scene, windows: np.zeros(3), "shape"),
    ("valid_output", "refiner", Dropping(), "5 windows for"),
    ("valid_output", "analysis", Undefined(), "maps.0 holds NaN"),
    ("determinism", "source", Wandering(), "different results"),
    ("untouched_inputs", "feature", scribbles_on_the_image, "the image"),
    ("untouched_inputs", "feature", scribbles_on_the_boxes, "the windows"),
    ("untouched_inputs", "feature", scribbles_on_an_analysis, "Saturation"),
    ("untouched_inputs", "ranker", InPlaceRanker(), "the columns"),
    ("flat_images", "feature", contrast, "NaN"),
    ("tiny_images", "feature", second_row, "IndexError"),
    ("threads", "feature", Scratch(), "threads gave"),
    ("pickling", "feature", Scratch(), "cannot be pickled"),
    ("save_and_load", "ranker", Secretive(), "another result"),
    ("empty_windows", "feature", relative_area, "zero-size"),
    ("one_pixel_windows", "feature", past_the_corner, "IndexError"),
    ("constant_columns", "feature", lambda scene, windows: np.zeros((len(windows), scene.width)), "varies"),
    ("truth_rows", "feature", relative_area, "changed the other rows"),
    ("prefixes", "selector", Spread(), "no prefix"),
    ("repeatable_fit", "ranker", Unseeded(), "two fits differ"),
]


def toy_checks():
    with toys_registered():
        return [check for kind in TOYS for name in TOYS[kind] for check in conformance_checks(kind, build(kind, name))]


@pytest.mark.parametrize("check", toy_checks(), ids=str)
def test_good_components_pass(check):
    check()


@pytest.mark.parametrize(("name", "kind", "component", "cause"), FAULTS)
def test_a_fault_is_caught(name, kind, component, cause):
    (check,) = (check for check in conformance_checks(kind, component) if check.name == name)
    with pytest.raises(AssertionError, match=f"fails {name}: .*{cause}"):
        check()


def test_every_check_has_a_fault():
    assert {check.name for check in toy_checks()} == {name for name, *_ in FAULTS}


def test_a_cascade_gives_the_context():
    with pytest.raises(AssertionError, match="KeyError"):
        conformance_checks("feature", serial)[0]()
    cascade = Cascade([Scatter()], [Layer([serial], Sum())])
    for check in conformance_checks("feature", serial, cascade):
        check()
    with pytest.raises(ConfigError, match="does not hold"):
        conformance_checks("feature", area, cascade)
