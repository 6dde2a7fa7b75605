"""Measures how well proposals cover a dataset's objects."""

from cascadekit.evaluation.given_boxes import evaluate_proposals
from cascadekit.evaluation.objects import Objects
from cascadekit.evaluation.protocols import PROTOCOLS, average_recall
from cascadekit.evaluation.result import Evaluation
from cascadekit.evaluation.running import evaluate

__all__ = ["PROTOCOLS", "Evaluation", "Objects", "average_recall", "evaluate", "evaluate_proposals"]
