"""From any two-condition PyMC model to its posterior, scores and effects."""
