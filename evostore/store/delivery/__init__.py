"""How events reach the file, even if it is in use or their producer is killed."""
