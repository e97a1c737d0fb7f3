"""A search for experiments in which the default FDR does not hold."""
