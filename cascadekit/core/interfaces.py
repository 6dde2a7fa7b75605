"""What a component must offer. Any object with these methods will do.

A component that learns also has `fit`, and keeps what it learned in `state`, a dict of arrays. Analyses and sources
are fitted on a `TrainingSet`, rankers and refiners on `Batches`. No method may change its arguments, and all but
`fit` must be safe to call from several threads. `load` calls `prepare`, if there is one, so that a component
can report what it lacks before any work begins.
"""

from typing import Protocol

from numpy.typing import ArrayLike

from cascadekit.arrays import Floats, Indices
from cascadekit.core.scene import Analysis, Scene
from cascadekit.core.windows import Windows

__all__ = ["METHODS", "Analysis", "Feature", "Ranker", "Refiner", "Selector", "WindowSource"]

METHODS = {
    "analysis": "compute",
    "source": "generate",
    "feature": "compute",
    "ranker": "score",
    "refiner": "refine",
    "selector": "select",
}


class WindowSource(Protocol):
    """Makes candidate windows."""

    def generate(self, scene: Scene) -> Windows:
        """Return any number of windows. The cascade clips them to the scene."""


class Feature(Protocol):
    """Measures windows."""

    def compute(self, scene: Scene, windows: Windows) -> ArrayLike:
        """Return finite values of shape (N,) or (N, k), with the same k for every call."""


class Ranker(Protocol):
    """Scores windows from their features. One that sets `needs_truth` is also fitted on ground-truth rows."""

    def score(self, columns: Floats) -> ArrayLike:
        """Return (N,) finite scores for (N, k) columns; higher is better."""


class Refiner(Protocol):
    """Moves windows onto their objects."""

    def refine(self, scene: Scene, windows: Windows, columns: Floats) -> Windows:
        """Return one window for each, in the same order. Columns that it leaves out are carried over."""


class Selector(Protocol):
    """Chooses the windows that go on, and their order."""

    def select(self, scene: Scene, windows: Windows, scores: Floats, budget: int) -> tuple[Indices, Floats]:
        """Return at most `budget` distinct row numbers and scores for them that never rise.

        To be the last selector of a cascade, its answer for a smaller budget must be a prefix of that for a larger.
        """
