"""Evolutionary algorithms, one file for each family."""

from evostore.engines.engine import ENGINES, Engine
from evostore.parts import register_all

register_all(__name__, __path__)

__all__ = ["ENGINES", "Engine"]
