import numpy as np

from cascadekit_plugins.networks.shifts import scattered, shifted, shifts_between


def test_shifts_lead_from_a_box_to_its_target():
    boxes = np.array([[10, 20, 30, 60], [0, 0, 5, 5]], np.float32)
    targets = np.array([[12, 15, 50, 61], [1, 1, 3, 9]], np.float32)
    np.testing.assert_allclose(shifted(boxes, shifts_between(boxes, targets)), targets, atol=1e-5)


def test_a_boxs_noise_does_not_depend_on_its_row():
    boxes = np.arange(4000, dtype=np.float32).reshape(-1, 4) % 307 + [0, 0, 400, 400]
    zeros = np.zeros_like(boxes)
    moved = scattered(boxes, zeros, zeros, 0.5, 0)
    np.testing.assert_array_equal(scattered(boxes[::-1], zeros, zeros, 0.5, 0), moved[::-1])
    assert 0.45 < shifts_between(boxes, moved).std() < 0.55
