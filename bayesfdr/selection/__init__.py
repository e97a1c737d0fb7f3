"""Variable selection at a false discovery rate, by spike-and-slab regression (Ghosh 2005)."""

from bayesfdr.selection.rules import RULES, region_fdr
from bayesfdr.selection.run import model, select

__all__ = ["RULES", "model", "region_fdr", "select"]
