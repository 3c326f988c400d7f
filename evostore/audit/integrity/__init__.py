"""Checks that the file holds what was written."""
