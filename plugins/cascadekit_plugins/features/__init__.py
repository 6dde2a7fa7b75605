"""Measurements of windows."""
