import numpy as np

from cascadekit_plugins.networks.shifts import loosened, scattered, shifted, shifts_between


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


def test_a_share_of_the_boxes_gets_a_margin_that_grows_with_their_errors():
    boxes = np.tile(np.random.default_rng(0).uniform(0, 400, (3000, 2)), 2) + np.array([0, 0, 50, 100])
    log_errors = np.full_like(boxes, np.log(0.4))
    growth = loosened(boxes, np.zeros_like(boxes), log_errors, 0.3, 1.0, 0) - boxes
    is_loose = np.abs(growth).max(axis=1) > 0.01
    assert 0.27 < is_loose.mean() < 0.33
    np.testing.assert_allclose(growth[is_loose] - [-3, -5, 3, 5], 0, atol=1e-3)
