"""Which genes can be tested, and what looks amiss in the samples."""
