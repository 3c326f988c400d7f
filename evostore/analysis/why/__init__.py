"""Explains in sentences what a run's controller did, and where two runs part."""
