"""Config-driven experiments. A plugin's study needs only the two names here."""

from cascadekit.experiment.run import Run, Study

__all__ = ["Run", "Study"]
