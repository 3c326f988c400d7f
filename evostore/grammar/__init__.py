"""Grammars, and the mappings from bit strings to their sentences."""

from evostore.grammar.mapper import Mapper

__all__ = ["Mapper"]
