"""HTML pages, and the user's Markdown."""
