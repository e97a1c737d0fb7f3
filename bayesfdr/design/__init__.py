"""What was done to the samples, and what is asked of them."""

from bayesfdr.design.hypothesis import Hypothesis, Wording
from bayesfdr.design.layout import Design

__all__ = ["Design", "Hypothesis", "Wording"]
