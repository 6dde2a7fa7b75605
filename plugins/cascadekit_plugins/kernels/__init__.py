"""Compiled routines that several components share."""
