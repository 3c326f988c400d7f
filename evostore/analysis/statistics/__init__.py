"""Runtime statistics with their intervals, and comparisons between algorithms."""
