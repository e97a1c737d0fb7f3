"""Bytes to tables: the readers of each format, the matrix, the sample sheet and their numbers."""
