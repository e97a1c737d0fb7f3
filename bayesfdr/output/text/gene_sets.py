"""What is said of gene sets."""

import re

import xarray as xr

from bayesfdr.output.text.words import counted, joined, rate, short
from bayesfdr.sets.members import FEWEST


def set_title(name: str) -> str:
    """A set's name for reading: without MSigDB's underscores, or the version and species that WikiPathways appends."""
    return re.sub(r"%WikiPathways_\d+%(WP\d+)%.*", r" (\1)", name).replace("_", " ")


def usable(tested: xr.Dataset) -> str:
    """How much of the sets the experiment holds."""
    sets, members, matched = (int(tested.attrs[key]) for key in ("sets", "members", "matched"))
    return (
        f"{tested.sizes['set']:,} of {counted(sets, 'set')} had the {FEWEST} members that a test needs; "
        f"{matched:,} of all {members:,} members were found among the tested rows."
    )


def answer(tested: xr.Dataset, nouns: str, named: int = 3) -> str:
    """How many sets are called, and the first few."""
    called = tested.isel(set=tested["called"].values)
    count, fdr = called.sizes["set"], rate(tested.attrs["fdr"])
    some = f"{counted(count, 'set')} move{'s' * (count == 1)}" if count else "No set is found to move"
    names = [
        short(set_title(name), 60) + f" ({way})" * bool(way)
        for name, way in zip(called["set"].values, called["direction"].values, strict=True)
    ]
    first = f": {joined(names, named)}" if count and named else ""
    return f"{some} more than other {nouns} do, at a false discovery rate of {fdr}{first}. {usable(tested)}"


def method(tested: xr.Dataset, nouns: str) -> str:
    """The sentence for the methods paragraph."""
    return (
        f"Gene sets with at least {FEWEST} tested members ({tested.sizes['set']:,} of {int(tested.attrs['sets']):,}) "
        f"were compared with all other {nouns} by each sample's mean standardised value, under the same design and "
        f"allowing for the spread of the {nouns}' own effects; p-values came from rotations of the samples, which keep "
        f"the correlation between {nouns}, and were adjusted by the Benjamini–Hochberg method for an FDR of "
        f"{rate(tested.attrs['fdr'])}."
    )
