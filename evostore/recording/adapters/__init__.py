"""One adapter for each framework. None draws a random number, or changes what a framework reads."""
