"""One chart for each kind of answer."""
