"""A component that breaks its interface is named in a one-line error."""

import numpy as np
import pytest

from cascadekit import Cascade, ConfigError, Layer, PluginError, Windows
from tests.toys import Scatter, Sum, area

FOUR = np.tile(np.float32([0, 0, 5, 5]), (4, 1))


def propose_with(kind, answer):
    def method(self, *arguments):
        if isinstance(answer, Exception):
            raise answer
        return answer

    culprit = type("Culprit", (), dict.fromkeys(["generate", "compute", "score", "refine", "select"], method))()
    parts = {"source": Scatter(4), "feature": area, "ranker": Sum(), kind: culprit}
    layer = Layer([parts["feature"]], parts["ranker"], [culprit] * (kind == "selector"), parts.get("refiner"))
    return Cascade([parts["source"]], [layer]).propose(np.zeros((20, 30, 3), np.uint8), top=3)


@pytest.mark.parametrize(
    ("kind", "answer", "cause"),
    [
        ("source", FOUR, "ndarray, not Windows"),
        ("source", Windows(FOUR[:, :3]), r"shape \(4, 3\)"),
        ("source", Windows(FOUR * np.nan), "NaN"),
        ("source", Windows(FOUR, {"fill": np.zeros(3)}), "column 'fill'"),
        ("feature", np.zeros(3), r"shape \(3,\), not \(4,\)"),
        ("feature", np.zeros((4, 2, 2)), "shape"),
        ("feature", None, "shape"),
        ("feature", [0, 1, np.nan, 2], "NaN"),
        ("feature", ValueError("first\nsecond"), "ValueError: first second"),
        ("ranker", np.zeros((4, 1)), "shape"),
        ("ranker", [0, 1, np.inf, 2], "infinity"),
        ("refiner", Windows(FOUR[:2]), "2 windows for 4"),
        ("selector", ([0, 0], [1, 1]), "repeat"),
        ("selector", ([4], [1]), "out of range"),
        ("selector", ([-1], [1]), "out of range"),
        ("selector", ([0.0], [1]), "row numbers"),
        ("selector", ([0, 1, 2, 3], [1, 1, 1, 1]), "at most 3"),
        ("selector", ([0, 1], [1, 2]), "rise"),
        ("selector", ([0, 1], [1]), "shape"),
    ],
)
def test_the_culprit_and_the_cause_are_named(kind, answer, cause):
    with pytest.raises(PluginError, match=rf"^the {kind} Culprit \(.*test_contracts\) .*{cause}.*\Z"):
        propose_with(kind, answer)


def test_windows_outside_the_image_are_clipped():
    assert propose_with("source", Windows(np.array([[-9, -9, 99, 99]]))).boxes.tolist() == [[0, 0, 30, 20]]


def test_what_cannot_serve_is_refused_when_the_cascade_is_built():
    class Learning:
        def compute(self, scene, windows): ...
        def fit(self, data): ...

    with pytest.raises(ConfigError, match=r"pass an instance, Sum\(\)"):
        Layer([area], Sum)
    with pytest.raises(ConfigError, match="Sum is not a source"):
        Cascade([Sum()], [Layer()])
    with pytest.raises(ConfigError, match="Learning has `fit`"):
        Layer([Learning()], Sum())
