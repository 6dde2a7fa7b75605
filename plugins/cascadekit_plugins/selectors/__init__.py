"""Selectors, which choose and order windows."""
