"""Other programs' logs: readers that turn them into events, and writers for their users."""
