"""Specs, their grids, and running them."""
