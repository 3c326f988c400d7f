"""Rules that set an engine's parameters, one file for each family."""

from evostore.controllers.controller import CONTROLLERS, Controller
from evostore.parts import register_all

register_all(__name__, __path__)

__all__ = ["CONTROLLERS", "Controller"]
