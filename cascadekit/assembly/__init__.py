"""Builds cascades from names: the registry, plugins, plain specs and model files."""
