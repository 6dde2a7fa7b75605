"""From YAML configs and Hydra overrides to a cascade and the way to train it."""
