"""Rankers, which turn features into scores."""
