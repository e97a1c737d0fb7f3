"""From scalar expressions to numbers.

``schedule`` breaks an integrand into steps, ``emit`` writes them as Numba source, and ``cache`` compiles that with
the functions of ``vector_math`` and ``special``. ``kernel`` calls the result. Whatever does not vary with both a
gene and a parameter or latent is left to NumPy, in ``evaluate``, which solves regressions with ``systems``.
"""
