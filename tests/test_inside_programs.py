"""Every shipped model, as other programs use it."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import cascadekit


@pytest.fixture(scope="module", params=cascadekit.installed().names("model"))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def cascade(name):
    model = cascadekit.load(name)
    if name == "sam":  # the same parts, in a fraction of the time
        layer, encoder = model.layers[0], replace(model.analyses["sam"], side=384)
        layer = replace(layer, refiner=replace(layer.refiner, prompts=5))
        model = replace(model, analyses={"sam": encoder}, layers=[layer])
    return model


@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_in_a_worker_after_use_in_the_parent(cascade, photo, method):
    expected = cascade.propose(photo)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert np.array_equal(pool.apply_async(cascade.propose, [photo]).get(300).boxes, expected.boxes)


def test_from_several_threads(cascade, photo):
    views = [photo, photo[::-1], photo[:, ::-1], photo[::2, ::2]]
    with ThreadPoolExecutor(4) as pool:
        for view, found in zip(views, list(pool.map(cascade.propose, views)), strict=True):
            assert np.array_equal(found.boxes, cascade.propose(view.copy()).boxes)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (700, 2), (90, 120)])
def test_tiny_thin_and_flat_images_give_valid_results(cascade, shape):
    boxes = cascade.propose(np.full(shape, 90, np.uint8)).boxes
    assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= shape[::-1])).all()


def test_inside_another_hydra_application(name, cascade, photo):
    import hydra

    with hydra.initialize(version_base="1.3"):
        assert cascadekit.load(name).sources
        assert len(cascade.propose(photo, 5)) == 5
        assert hydra.compose(overrides=["+own=1"]).own == 1


def test_where_no_folder_can_hold_the_kernels_cache(tmp_path):
    script = (
        "from numba.core import caching; caching.CacheImpl._locator_classes = [caching.UserWideCacheLocator]\n"
        "import numpy; from tests.toys import *\n"
        "print(len(Cascade([Scatter()], [Layer([area], Sum())]).propose(numpy.zeros((9, 9)), 5)))"
    )
    (home := tmp_path / "a file, so not a home").touch()
    environment = {
        **os.environ,
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "5\n"
