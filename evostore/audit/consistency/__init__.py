"""Checks that what was written makes sense, whatever its digests say."""
