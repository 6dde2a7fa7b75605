from dataclasses import dataclass

import numpy as np
import pytest

from cascadekit import Cascade, Component, ConfigError, InputError, Layer, NotFittedError, Sampling
from cascadekit.core.components import parameters
from tests.toys import Fixed, LeastSquares, Scatter, Vividness


@pytest.mark.parametrize("count", [-1, 1.5, "many", None, True])
def test_a_bad_parameter_is_refused_when_built(count):
    with pytest.raises(ConfigError, match=r"Scatter: bad value .* for 'count'"):
        Scatter(count)


def test_nan_is_outside_any_limits():
    with pytest.raises(ConfigError, match="power"):
        Vividness(float("nan"))


def test_plain_values_become_the_declared_types():
    assert type(Scatter(np.int64(3)).count) is int
    assert Fixed([[0, 0, 1, 2]]).boxes == ((0.0, 0.0, 1.0, 2.0),)


def test_a_misspelt_key_of_a_nested_dataclass_is_refused():
    @dataclass
    class Nested(Component):
        samplings: tuple[Sampling, ...]

    assert Nested([{"best": 3}]).samplings == (Sampling(best=3),)
    with pytest.raises(ConfigError, match="'bets'; known: best, rest"):
        Nested([{"bets": 3}])


def test_parameters_must_be_kept_as_attributes():
    class Forgetful:
        def __init__(self, size=3):
            self.other = size

    with pytest.raises(ConfigError, match="must keep its parameter 'size'"):
        parameters(Forgetful())


def test_unfitted_use_is_named():
    with pytest.raises(NotFittedError, match="LeastSquares"):
        LeastSquares().learned("weights", (2,))


@pytest.mark.parametrize("state", [{"other": np.zeros(2)}, {"weights": np.zeros(2)}, {"weights": np.zeros(3, "f4")}])
def test_learned_arrays_are_checked(state):
    ranker = LeastSquares()
    ranker.state = state
    with pytest.raises(InputError, match=r"'weights' as float32 \(2,\)"):
        ranker.learned("weights", (2,))


def test_annotations_may_name_what_only_a_type_checker_imports():
    def source(scene: Absent):  # noqa: F821
        return [[0, 0, 4, 4]]

    @dataclass(frozen=True)
    class Cached(Component):
        count: int = 1
        model: Absent = None  # noqa: F821

    assert len(Cascade([source], [Layer()]).propose(np.zeros((9, 9)))) == 1
    assert Cached(2, "any").model == "any"
    with pytest.raises(ConfigError, match="count"):
        Cached("many")
