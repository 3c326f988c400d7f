"""What charts are made of: frames, axes, lines, dots and their layout."""
