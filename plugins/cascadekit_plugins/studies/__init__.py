"""The paper's figures that are not recall curves. Plotting is imported late, as every command loads these modules."""

from cascadekit import Registry
from cascadekit_plugins.studies.blind_recall import BlindRecall
from cascadekit_plugins.studies.constant import Constant
from cascadekit_plugins.studies.feature_distributions import FeatureDistributions
from cascadekit_plugins.studies.feature_maps import FeatureMaps
from cascadekit_plugins.studies.prior_tables import PriorTables


def register_studies(registry: Registry) -> None:
    """Add the studies, and the one feature that only an experiment needs."""
    registry.add("study", "blind_recall", BlindRecall)
    registry.add("study", "feature_distributions", FeatureDistributions)
    registry.add("study", "feature_maps", FeatureMaps)
    registry.add("study", "prior_tables", PriorTables)
    registry.add("feature", "constant", Constant)
