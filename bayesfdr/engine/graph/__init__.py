"""From a PyMC model to each gene's likelihood, as scalar expressions.

A model passes through four steps, which ``plan.plan_for`` strings together:

1. ``source`` reads the ``roles`` that it declares, its data and its numbers, and makes a key for its structure.
2. ``split`` turns each variable's log density into expressions (``terms``). It follows PyTensor's graph with
   ``tracer``, which holds tensors as ``fields``, maps ``scalar_ops``, and leaves summaries of the data to
   ``derived``. ``missing`` keeps missing cells out, and ``per_cell`` integrates what each cell has of its own.
3. ``branches`` cuts the density at each discrete latent, mixture and kink.
4. ``plan`` integrates what it can in each branch, by the formulas of ``regression`` and ``exact`` and the proofs
   of ``collect``.

Read ``expr`` first: it is the algebra that all of them use, imported as ``x``. A *latent* is a variable of which
each gene has its own, and an *unknown* is one scalar element of a latent. Names that begin with ``#``, or have a
part that does, are the engine's own.
"""
