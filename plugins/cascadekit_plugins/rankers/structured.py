"""SRK and SRB: the paper's structured ranking.

In each image, every window of a top set should outscore every other window by the difference of their overlaps. The
risk is the mean hinge loss over those pairs, averaged over the images.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from cascadekit import Batch, Batches, Floats, InputError, Limits, kernel
from cascadekit.ordering import best_first
from cascadekit_plugins.rankers.cutting_planes import Plane, minimise
from cascadekit_plugins.rankers.linear import LearnedLinear

# Images beyond this many bytes are read again in every pass.
KEPT_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class RankedImage:
    """One image's training rows.

    Attributes:
        columns: (N, k) features.
        losses: 1 − overlap.
        is_top: Flags the rows that should come first.
        shares: Each row's weight. They sum to 1 over the top rows, and to 1 over the others.
    """

    columns: Floats
    losses: Floats
    is_top: np.ndarray
    shares: Floats

    def most_violated(self, weights: np.ndarray) -> Plane:
        """Return the sum of the constraints of all pairs that `weights` violates, without listing the pairs."""
        augmented = self.columns @ weights.astype(np.float32) + self.losses
        counts = _signed_violations(best_first(augmented), self.is_top, self.shares)
        return counts @ self.columns, -float(counts @ self.losses)

    def worst_violated(self, weights: np.ndarray) -> Plane:
        """Return the sum of the constraints that pair each top row with its worst rival alone."""
        augmented = self.columns @ weights.astype(np.float32) + self.losses
        rival = np.where(self.is_top, -np.inf, augmented).argmax()
        counts = self.shares.astype(np.float64) * (self.is_top & (augmented < augmented[rival]))
        counts[rival] = -counts.sum()
        return counts @ self.columns, -float(counts @ self.losses)


@dataclass
class _StructuredRanker(LearnedLinear):
    c: Annotated[float, Limits(gt=0, le=1e6)] = 10.0
    tolerance: Annotated[float, Limits(ge=1e-7, lt=1)] = 1e-3
    _: KW_ONLY
    slack: Literal["pairs", "worst"] = "pairs"
    standardise: bool = True

    def top_rows(self, batch: Batch) -> np.ndarray:
        """Flag the rows that should outscore the others."""
        raise NotImplementedError

    def fit(self, batches: Batches) -> None:
        kept, on_disk, size = [], [], 0
        for index, batch in enumerate(batches.source):
            if (image := self._ranked(batch)) is not None:
                size += sum(array.nbytes for array in vars(image).values())
                if size <= KEPT_BYTES:
                    kept.append(image)
                else:
                    on_disk.append(index)
        count = len(kept) + len(on_disk)
        if not count:
            raise InputError(f"{type(self).__name__} has nothing to learn from: no image has windows to tell apart")

        def images() -> Iterator[RankedImage]:
            yield from kept
            yield from filter(None, (self._ranked(batches.source[index]) for index in on_disk))

        # Weights are penalised in units of each column's spread, so that one `c` suits features of any scale.
        spreads = np.sqrt(np.mean([image.columns.var(axis=0, dtype=np.float64) for image in images()], axis=0))
        spreads = np.where(spreads < 1e-12, np.inf, spreads if self.standardise else 1)
        violated = RankedImage.most_violated if self.slack == "pairs" else RankedImage.worst_violated

        def plane_at(weights: np.ndarray) -> Plane:
            slopes, offsets = zip(*(violated(image, weights / spreads) for image in images()), strict=True)
            return np.mean(slopes, axis=0) / spreads, float(np.mean(offsets))

        weights = minimise(plane_at, len(spreads), self.c, self.tolerance) / spreads
        self.state = {"weights": weights.astype(np.float32)}

    def _ranked(self, batch: Batch) -> RankedImage | None:
        is_top = self.top_rows(batch)
        if is_top.all() or not batch.overlaps[is_top].any():
            return None
        shares = batch.weights / np.where(is_top, batch.weights[is_top].sum(), batch.weights[~is_top].sum())
        rows = np.argsort(~is_top, kind="stable")  # with the top rows first, a tie violates nothing
        return RankedImage(batch.columns[rows], 1 - batch.overlaps[rows], is_top[rows], shares[rows])


@dataclass
class RankBest(_StructuredRanker):
    """SRK: learns to put the windows of highest overlap first.

    Attributes:
        c: The weight of the risk against the weights' length. Lowering it regularises more.
        tolerance: Training stops within this share of the lowest objective.
        slack: "pairs" charges a top window for every rival, and "worst" for its worst alone, as a structured SVM does.
        standardise: Penalise each weight in units of its column's spread.
        k: The size of the top set, or half of an image's windows if that is less.
    """

    k: Annotated[int, Limits(ge=1)] = 1000

    def top_rows(self, batch: Batch) -> np.ndarray:
        order = best_first(batch.overlaps)
        is_top = np.zeros(len(order), bool)
        is_top[order] = batch.weights[order].cumsum() <= min(self.k, float(batch.weights.sum()) / 2)
        return is_top


@dataclass
class RankTruth(_StructuredRanker):
    """SRB: learns to put the objects' own boxes before all windows.

    Attributes:
        c: The weight of the risk against the weights' length. Lowering it regularises more.
        tolerance: Training stops within this share of the lowest objective.
        slack: "pairs" charges a top window for every rival, and "worst" for its worst alone, as a structured SVM does.
        standardise: Penalise each weight in units of its column's spread.
    """

    needs_truth: ClassVar[bool] = True

    def top_rows(self, batch: Batch) -> np.ndarray:
        return batch.is_truth


@kernel
def _signed_violations(order: np.ndarray, is_top: np.ndarray, shares: Floats) -> np.ndarray:
    """Return the weight of the violated pairs that each row is in, negative for rows outside the top set.

    Walking down the scores, a top row is violated by the other rows passed, and those by the top rows still to come.
    """
    counts = np.empty(len(order), np.float64)
    others_passed, top_to_come = 0.0, 0.0
    for row in range(len(order)):
        top_to_come += shares[row] * is_top[row]
    for row in order:
        top_share = shares[row] * is_top[row]
        other_share = shares[row] - top_share
        counts[row] = top_share * others_passed - other_share * top_to_come
        others_passed += other_share
        top_to_come -= top_share
    return counts
