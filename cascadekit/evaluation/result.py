"""The result of an evaluation."""

from typing import Any

from cascadekit.evaluation.contributions import Contribution, contributions
from cascadekit.evaluation.measurements import Measurements
from cascadekit.evaluation.metrics import metrics_of


class Evaluation(Measurements):
    """How well one method's boxes cover a dataset's objects. `Measurements` lists its attributes."""

    def metrics(self) -> dict[str, Any]:
        """Return all figures and curves as data for JSON, with `ar@100` and `ar@1000` at the top level."""
        return metrics_of(self)

    def contributions(self, images: int = 30) -> list[Contribution]:
        """Return what each feature of the cascade contributes, after running it again on so many of the images."""
        return [] if self.cascade is None else contributions(self.cascade, self.examples, images, self.top)
