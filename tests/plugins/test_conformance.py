"""Every built-in component passes the conformance checks: by itself, in each shipped model that has it, or both."""

from functools import cache
from pathlib import Path

import pytest

import cascadekit
from cascadekit.assembly.spec import build, entry_of
from cascadekit.core.interfaces import METHODS
from cascadekit.testing import conformance_checks

# Parameters that keep the checks quick, or that have no default.
PARAMETERS = {
    ("source", "file"): {"path": str(Path(__file__).with_name("sample_proposals.json")), "missing": "empty"},
}
# These are checked in their own tests, which make what they need.
ELSEWHERE = {("source", "detector"), ("analysis", "sam"), ("refiner", "sam"), ("refiner", "sam_votes")}
# These need other parts of a cascade, so a shipped model must hold them.
ONLY_IN_MODELS = {
    ("analysis", "backbone"),
    ("analysis", "network"),
    ("source", "anchors"),
    ("feature", "attached"),
    ("feature", "head"),
    ("refiner", "head"),
}


def built_in(*kinds):
    return [entry for kind in kinds for entry in cascadekit.installed().entries(kind) if entry.owner == "cascadekit"]


def checks_alone():
    keys = [(entry.kind, entry.name) for entry in built_in(*METHODS)]
    return [
        check
        for kind, name in keys
        if (kind, name) not in ONLY_IN_MODELS | ELSEWHERE
        for check in conformance_checks(kind, build(kind, {"name": name, **PARAMETERS.get((kind, name), {})}))
    ]


@cache
def model(name):
    return cascadekit.load(name)


@pytest.mark.parametrize("check", checks_alone(), ids=str)
def test_alone(check):
    check()


@pytest.mark.parametrize("name", [entry.name for entry in built_in("model") if entry.name != "sam"])
def test_in_a_model(name):
    for _, kind, component in model(name).components():
        for check in conformance_checks(kind, component, model(name)):
            check()


def test_no_component_goes_unchecked():
    parts = [part for entry in built_in("model") if entry.name != "sam" for part in model(entry.name).components()]
    assert not ONLY_IN_MODELS - {(kind, entry_of(kind, component).name) for _, kind, component in parts}
