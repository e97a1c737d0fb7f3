"""The test of gene sets, from an experiment to the group ``gene_sets`` of its result."""

import numpy as np
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.estimators import bh
from bayesfdr.linear.regression import regress
from bayesfdr.linear.subjects import common_ratio
from bayesfdr.sets.collection import GeneSets, collected
from bayesfdr.sets.members import Members
from bayesfdr.sets.rotation import p_values
from bayesfdr.sets.scores import against_others, set_scores


def tested_sets(data: xr.Dataset, sets: GeneSets, fdr: float) -> xr.Dataset:
    """Test each set, and list them best first.

    ``member`` holds the sets' genes, one set after the other, as positions among the experiment's. Those that move
    furthest the set's way come first, and ``member_name(gene)`` is what the sets call them.
    """
    experiment, members = Experiment.of(data), Members.of(data, collected(sets))
    scores = set_scores(experiment, members.rows, members.matrix)
    statistic, p = p_values(scores)
    order, q = np.argsort(-statistic, kind="stable"), bh(p)

    design, weights, values = experiment.design, experiment.noise_level**-2.0, experiment.log2[members.rows]
    effects = regress(values, design, weights, common_ratio(values, design, weights)).effect
    log2fc = against_others(members.matrix, np.where(np.isnan(effects), np.nanmean(effects, axis=0), effects))
    if joint := design.hypothesis.size > 1:
        log2fc = np.ptp(log2fc @ np.unique(design.hypothesis.columns, axis=0).T, axis=1, keepdims=True)

    inside = np.split(members.matrix.indices, members.matrix.indptr[1:-1])
    ranked = [inside[k][np.argsort(-scores.z[inside[k]] @ scores.effect[k], kind="stable")] for k in order]
    names = np.full(data.sizes["gene"], "", object)
    names[members.rows] = members.names
    by_set = {
        "size": scores.size.astype(int),
        "direction": np.where(joint, "", np.where(scores.effect[:, 0] > 0, "up", "down")).astype(object),
        "log2fc": log2fc[:, 0],
        "p_value": p,
        "q_value": q,
        "called": q <= fdr,
    }
    return xr.Dataset(
        {name: ("set", column[order]) for name, column in by_set.items()}
        | {
            "score": (("set", "sample"), scores.scores[order].astype(np.float32)),
            "member": ("membership", members.rows[np.concatenate(ranked)].astype(np.int32)),
            "member_name": ("gene", names),
        },
        {"set": members.sets[order], "sample": data["sample"].values},
        {"fdr": fdr, **members.tally},
    )
