"""Results as sentences: the summary, the checks and the methods."""
