"""Fitness functions, one file for each family."""

from evostore.parts import register_all
from evostore.problems.problem import PROBLEMS, Problem

register_all(__name__, __path__)

__all__ = ["PROBLEMS", "Problem"]
