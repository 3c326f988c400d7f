"""What a (1+1) EA would have done with other mutation rates, from its log alone.

Standard bit mutation picks a number of flips, then the loci uniformly. The rate decides only the
first, so what k flips achieve from a fitness level is the same under every controller.
"""
