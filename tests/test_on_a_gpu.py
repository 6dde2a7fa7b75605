"""Each model with a network finds on a GPU what it finds on the processor."""

import numpy as np
import onnxruntime
import pytest
import skimage.data

import cascadekit
from cascadekit.boxes import best_matches

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs a GPU and onnxruntime-gpu"
)


@pytest.mark.parametrize("name", ["default", "fast", "deep", "sam"])
def test_it_agrees_with_the_processor(name):
    gpu, cpu = cascadekit.load(name, device="cuda"), cascadekit.load(name, precision="float32")
    images = [skimage.data.coffee(), skimage.data.coffee()[:, ::-1]]
    for image, batched in zip(images, gpu.propose_many(images, 100), strict=True):
        expected = cpu.propose(image, 20).boxes
        for found in (batched, gpu.propose(image, 100)):
            assert np.median(best_matches(expected, found.boxes)[0]) > 0.95
