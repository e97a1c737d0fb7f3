"""The public name of the reader of numbers."""

from bayesfdr.files.numbers import numbers

__all__ = ["numbers"]
