"""The table of gene sets."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.errors import InputError
from bayesfdr.estimators.significance import check_level
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.tables.columns import Column
from bayesfdr.output.text.gene_sets import usable
from bayesfdr.output.tree import experiment_of, group
from bayesfdr.sets.collection import GeneSets

SET_COLUMNS = {
    "set": Column("Set", "text", "Its name."),
    "size": Column("Size", "whole", "Members that were tested."),
    "direction": Column("Direction", "text", "Against all the others."),
    "log2fc": Column("log₂ FC", "fixed", "The members' mean, less the others'."),
    "p_value": Column("p-value", "small", "Share of null sets that score as high."),
    "q_value": Column("q-value", "small", "Share of false calls if the list ended here."),
}


def enrichment(
    result: xr.DataTree | xr.Dataset, sets: GeneSets | None = None, *, fdr: float | None = None
) -> pd.DataFrame:
    """Find the sets whose genes move in one direction more than other genes do.

    The test allows for the correlation between genes. It reads the values and the design, and not the model.

    Parameters
    ----------
    result
        From `analyze` or `load`, or just an experiment.
    sets
        A GMT file; a file or DataFrame with the columns ``set`` and ``gene``; a mapping from names to genes; or a
        list of these, which share one FDR. By default, the sets that ``run --gene-sets`` saved with the result.
    fdr
        The false discovery rate among the called sets; by default that of the result, or 5%.

    Returns
    -------
    DataFrame
        Best first: ``set``; ``size`` (its tested genes, 5 or more); ``direction`` ("up", "down", or empty for a
        joint test); ``log2fc`` (the members' mean unshrunk log2 fold change less that of the other genes, or for a
        joint test the span of that); ``p_value``; ``q_value``; ``called``; and ``genes``, between commas, with those
        that move furthest the set's way first. ``attrs["notes"]`` says how many sets and members were usable.
    """
    if fdr is not None:
        check_level(fdr)
    if (tested := stored_sets(result) if sets is None else _tested(result, sets)) is None:
        raise InputError("This result holds no gene sets. Give a GMT file, or a mapping from names to genes.")
    frame = pd.DataFrame({name: tested[name].values for name in (*SET_COLUMNS, "called")})
    if fdr is not None:
        frame["called"] = frame["q_value"] <= fdr
    names = tested["member_name"].values.astype(object)
    frame["genes"] = [",".join(names[genes]) for genes in members_of(tested)]
    frame.attrs["notes"] = [usable(tested)]
    return frame


def stored_sets(result: object) -> xr.Dataset | None:
    """The group ``gene_sets`` of a result, if it has one."""
    return group(result, "gene_sets") if "gene_sets" in getattr(result, "children", ()) else None


def members_of(tested: xr.Dataset) -> list[np.ndarray]:
    """Each set's genes, as positions in the experiment."""
    return np.split(tested["member"].values, np.cumsum(tested["size"].values)[:-1])


def with_sets(result: Result, sets: GeneSets | None) -> Findings:
    """Read a result as if it had been saved with these sets."""
    found = Findings.of(result)
    if sets is None:
        return found
    tree = found.result.copy()
    tree["gene_sets"] = _tested(tree, sets)
    return Findings(tree)


def _tested(source: xr.DataTree | xr.Dataset, sets: GeneSets) -> xr.Dataset:
    from bayesfdr.sets.tested import tested_sets

    data = experiment_of(source)
    fdr = group(source, "significance").attrs["fdr"] if isinstance(source, xr.DataTree) else 0.05
    return tested_sets(data, sets, float(fdr))
