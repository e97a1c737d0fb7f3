"""Bring a result of an earlier format up to the present one."""

import numpy as np
import xarray as xr

from bayesfdr.estimators.null_record import Null, Rules


def from_format_1(tree: xr.DataTree) -> None:
    """Format 1 named its null's rules in attributes. Recover what they came to from the p-values and pi0 it stored.

    `significance` then gives the stored q-values again. Scores that were saved alone get the paper's p-values and a
    pi0 of 1, which never call more.
    """
    for node in tree.subtree:
        if node.attrs.get("pi0_rule") != "upper" or "null" not in node:
            continue
        rules = Rules(upper_half=0.0)
        if "significance" in tree.children:
            found, pooled = tree["significance"], int(node["null"].count())
            p = np.sort(found["p_value"].dropna("gene").values)
            half = (int(np.count_nonzero(p >= 0.5)) + 1) / p.size / found.attrs["pi0"]
            beyond = p[p * (pooled + 1) < 1 - 1e-9] * (pooled + 1)
            estimated = found.attrs["pi0_method"] == "upper limit" and found.attrs["pi0"] < 1
            rules = Rules(upper_half=half if estimated else 0.0, first_weights=beyond.tolist())
        node.dataset = node.to_dataset(inherit=False).assign_coords(Null(rules).coords())


def from_format_2(tree: xr.DataTree) -> None:
    """Format 2 held an experiment's scale and normalisation in attributes alone."""
    for node in tree.subtree:
        if "expression" in node.data_vars and "normalize" in node.attrs:
            held = {"input_values": node.attrs["input_values"], "normalization": node.attrs["normalize"]}
            node.dataset = node.to_dataset(inherit=False).assign(held)
