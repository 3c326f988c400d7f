"""The DuckDB file, the inbox beside it, and the views over both."""
