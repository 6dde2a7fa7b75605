"""Results as a whole dataset, for a person to correct or a trainer to read."""
