"""What is computed from the log. This folder itself measures replayed populations."""
