"""Refiners, which move windows."""
