"""What a model is written with: the generic model, means, slabs and least-squares summaries."""
