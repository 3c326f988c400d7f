"""The command line. Each command parses, calls the API, and prints."""
