import json

import pytest

from cascadekit import Cascade, ConfigError, Layer, build_cascade, describe_cascade
from tests.toys import Scatter, Sum, Vividness, area, toy_cascade, toys_registered


@pytest.fixture(autouse=True)
def registry():
    with toys_registered() as registry:
        yield registry


def test_a_description_is_json_and_builds_the_same_cascade():
    cascade = toy_cascade(seed=3, max_side=99)
    assert build_cascade(json.loads(json.dumps(describe_cascade(cascade)))) == cascade


def test_lists_and_mappings_mean_the_same():
    listed = {
        "sources": [{"name": "toy-scatter", "count": 5}],
        "layers": [{"features": ["toy-area", {"name": "toy-vividness", "power": 2}], "ranker": "toy-sum"}],
    }
    features = {"toy-area": {}, "dropped": None, "squared": {"name": "toy-vividness", "power": 2}}
    mapped = {"sources": {"toy-scatter": {"count": 5}}, "layers": {"only": {"features": features, "ranker": "toy-sum"}}}
    assert build_cascade(listed) == build_cascade(mapped) == Cascade([Scatter(5)], [Layer([area, Vividness(2)], Sum())])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sources": ["scater"]}, "unknown source 'scater'; known: .*toy-scatter"),
        ({"sources": [{"name": "toy-scatter", "cuont": 1}]}, "no parameter 'cuont'; known: count"),
        ({"sources": [{"count": 1}]}, "needs a name"),
        ({"sources": [{"name": "toy-scatter", "_target_": "os.getcwd"}]}, "no parameter '_target_'"),
        ({"sources": []}, "at least one source"),
        ({"sources": 3}, "must be a mapping"),
        ({"layers": [{"budgit": 3}]}, "no parameter 'budgit'"),
        ({"layers": [{"sampling": {"bets": 3}}]}, "no parameter 'bets'"),
        ({"layer": []}, "no parameter 'layer'"),
    ],
)
def test_a_slip_is_named(change, cause):
    with pytest.raises(ConfigError, match=cause):
        build_cascade({"sources": ["toy-scatter"], "layers": [{}], **change})


def test_an_unregistered_component_cannot_be_described():
    def nameless(scene, windows): ...

    with pytest.raises(ConfigError, match=r"add\('feature', NAME, nameless\)"):
        describe_cascade(Cascade([Scatter()], [Layer([nameless], Sum())]))
