"""The user's own SQL: what it needs, where it runs, and its result."""
