"""Finds the place of a bug: the files and functions that a report points to."""
