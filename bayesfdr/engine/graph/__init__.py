"""From a PyMC model to each gene's likelihood, as scalar expressions."""
