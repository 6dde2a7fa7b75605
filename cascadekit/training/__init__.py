"""Fits a cascade to examples."""
