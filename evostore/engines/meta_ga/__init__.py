"""The on-line meta-GA, and the random search that it is compared with. Start at batches.py."""

from evostore.engines.meta_ga.batches import meta_ga
from evostore.engines.meta_ga.random_search import random_digits

__all__ = ["meta_ga", "random_digits"]
