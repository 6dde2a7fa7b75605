from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import differential_evolution

from cascadekit import Batch, Batches, ConfigError, InputError
from cascadekit_plugins.rankers import structured
from cascadekit_plugins.rankers.linear import Linear
from cascadekit_plugins.rankers.ridge import Ridge
from cascadekit_plugins.rankers.structured import RankBest, RankTruth


def make_batches(rows=30):
    rng, batches = np.random.default_rng(0), []
    for _ in range(4):
        is_truth, boxes = np.arange(rows) >= rows - 2, np.zeros((rows, 4), np.float32)
        overlaps = np.where(is_truth, 1, rng.random(rows)).astype(np.float32)
        columns = (overlaps[:, None] * [1, -0.5, 0] + rng.normal(0, 0.3, (rows, 3))) * [1, 100, 0.01]
        weights = np.where(overlaps > 0.5, 1, 3).astype(np.float32)
        batches.append(Batch(boxes, columns.astype(np.float32), overlaps, boxes, weights, is_truth))
    return batches


@pytest.mark.parametrize("ranker", [RankBest(tolerance=1e-6, k=5), RankTruth(tolerance=1e-6)], ids=repr)
@pytest.mark.parametrize("variant", [{}, {"slack": "worst"}, {"standardise": False}], ids=repr)
def test_cutting_planes_solve_the_all_pairs_problem(ranker, variant):
    batches, ranker = make_batches(), replace(ranker, **variant)
    spreads = np.sqrt(np.mean([batch.columns.var(axis=0) for batch in batches], axis=0))

    def objective(weights):
        risks = []
        for batch in batches:
            top = batch.is_truth if isinstance(ranker, RankTruth) else batch.overlaps >= np.sort(batch.overlaps)[-5]
            slack = batch.overlaps - batch.columns / spreads @ weights
            hinges = np.maximum(slack[top, None] - slack[~top], 0)
            if ranker.slack == "worst":
                hinges[:] = hinges.max(axis=1, keepdims=True)
            risks.append(np.average(hinges, weights=np.outer(batch.weights[top], batch.weights[~top])))
        penalised = weights if ranker.standardise else weights / spreads
        return penalised @ penalised / 2 + ranker.c * np.mean(risks)

    ranker.fit(Batches(batches))
    expected = differential_evolution(objective, [(-2, 2)] * 3, seed=0, popsize=8, tol=1e-7, polish=False)
    assert objective(ranker.state["weights"] * spreads) == pytest.approx(expected.fun, rel=1e-4)
    np.testing.assert_allclose(ranker.state["weights"] * spreads, expected.x, atol=5e-3)


def test_images_beyond_the_memory_limit_give_the_same_weights(monkeypatch):
    in_memory, streamed = RankBest(k=5), RankBest(k=5)
    in_memory.fit(Batches(make_batches()))
    monkeypatch.setattr(structured, "KEPT_BYTES", 1000)
    streamed.fit(Batches(make_batches()))
    assert np.array_equal(in_memory.state["weights"], streamed.state["weights"])


@pytest.mark.parametrize("intercept", [False, True])
def test_ridge_equals_one_solve_over_all_rows(intercept):
    batches, ranker = make_batches(), Ridge(2.0, intercept)
    ranker.fit(Batches(batches))
    rows = np.vstack([np.column_stack([b.columns, b.overlaps]).repeat(b.weights.astype(int), axis=0) for b in batches])
    rows = rows.astype(float) - intercept * rows.mean(axis=0)
    expected = np.linalg.solve(rows[:, :3].T @ rows[:, :3] + 2 * np.eye(3), rows[:, :3].T @ rows[:, 3])
    np.testing.assert_allclose(ranker.state["weights"], expected, rtol=1e-3)


@pytest.mark.parametrize("ranker", [RankBest(), RankTruth(), Ridge()], ids=repr)
def test_no_rows_is_an_error(ranker):
    with pytest.raises(InputError, match="nothing to learn"):
        ranker.fit(Batches([]))


def test_fixed_weights():
    columns = np.random.default_rng(0).random((700, 2), np.float32)
    np.testing.assert_allclose(Linear((2, -1)).score(columns), columns @ [2, -1], atol=1e-6)
    np.testing.assert_allclose(Linear().score(columns), columns.sum(axis=1), atol=1e-6)
    with pytest.raises(ConfigError, match="1 weights for 2 columns"):
        Linear((1,)).score(columns)
