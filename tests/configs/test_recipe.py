import pytest

import cascadekit
from cascadekit.configs.recipe import Recipe, Subset, Training
from cascadekit.core.components import state_of
from cascadekit.datasets import read_dataset

pytest_plugins = ["tests.tiny_voc"]


@pytest.fixture
def dataset(tiny_data):
    return read_dataset(tiny_data / "voc2007", "trainval")


def test_subsets_are_seeded_and_nested(dataset):
    def ids(count, seed):
        return {example.id for example in Subset(count).of(dataset, seed)}

    assert len(ids(3, 0)) == 3
    assert ids(3, 0) < ids(6, 0) == ids(6, 0) != ids(6, 1)
    assert len(ids(100, 0)) == 12


def test_classes_keep_only_images_that_have_one(dataset):
    assert [example.labels for example in Subset(4, ("red",)).of(dataset, 0)] == [("red",)] * 4


def test_layer_images_leave_the_sources_all_images(dataset, own_configs):
    def learned(training):
        cascade = training.fit(cascadekit.from_config(own_configs / "cascade/small.yaml"), dataset)
        return state_of(cascade.sources[1])["sizes"].tolist(), state_of(cascade.layers[0].ranker)["weights"].tolist()

    whole, few, other = (learned(t) for t in (Training(), Training(layer_images=3), Training(layer_images=3, draw=1)))
    assert whole[0] == few[0] == other[0]
    assert whole[1] != few[1] != other[1]


def test_a_network_that_gets_a_backbone_is_trained_to_read_it():
    model = cascadekit.load()
    with_backbone = Recipe(cascadekit.describe_cascade(cascadekit.from_config("deep")), Training())
    assert with_backbone.starting_from(model)[1].refit
    spec = cascadekit.describe_cascade(model)
    spec["layers"][-1]["features"].append({"name": "geometry"})
    assert not Recipe(spec, Training()).starting_from(model)[1].refit
