"""Recording from a loop that the user wrote."""
