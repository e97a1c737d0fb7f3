"""A result as one table, with a row for every input gene."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data.status import ONLY_IN
from bayesfdr.linear.unshrunk import raw_effects
from bayesfdr.output.levels import group, group_levels
from bayesfdr.output.sweep import gene_columns

COLUMNS = [
    "gene",
    *("log2fc", "log2fc_low", "log2fc_high", "log2fc_raw", "log2fc_raw_se"),
    *("prob_de", "prob_up", "prob_down", "log_odds", "score", "signed_score", "bfdr"),
    *("p_value", "q_value", "called", "status"),
    *("mean_log2", "n_control", "n_treatment", "flag"),
]


def table(result: xr.DataTree | xr.Dataset) -> pd.DataFrame:
    """List every input gene, best first.

    Parameters
    ----------
    result
        From `analyze` or `load`. From `sensitivity`, the columns are instead ``called_under`` and the
        q-value under each combination of settings.

    Returns
    -------
    DataFrame
        ``gene``; ``log2fc``, ``log2fc_low`` and ``log2fc_high`` (posterior mean and 95% interval, treatment
        over control); ``log2fc_raw`` and ``log2fc_raw_se`` (least squares under the whole design, as in
        limma); ``prob_de``, ``prob_up``, ``prob_down``; ``log_odds``; ``signed_score``; ``bfdr``;
        ``p_value``; ``q_value`` (the predictive FDR); ``called``; ``status``; ``mean_log2``; ``n_control``
        and ``n_treatment`` (cells present); ``flag`` (counts only); then the input's annotations. A model
        without ``effect`` gives no posterior effect columns. Genes that were not tested come last, with the
        reason in ``status``.
    """
    if isinstance(result, xr.Dataset) and "swept" in result.attrs:
        return _input_rows(result, *gene_columns(result), {})
    data, scores = group(result, "experiment"), group(result, "scores")
    sources = [scores, group(result, "significance")]
    if "effects" in result.children:
        sources.append(group(result, "effects"))
    columns = {name: source[name].values for source in sources for name in COLUMNS[1:] if name in source}
    control, treatment = group_levels(data)
    (raw, error), score = raw_effects(data), scores["observed"].values
    # -log10 of the probability of no change: positive, and free of ties where prob_de has rounded to 1.
    strength = np.logaddexp(0, score) / np.log(10) if "prob_de" in scores else score
    columns |= {
        "log_odds" if "prob_de" in scores else "score": score,
        "log2fc_raw": raw[:, 0],
        "log2fc_raw_se": error[:, 0],
        "signed_score": np.copysign(strength, columns.get("log2fc", raw[:, 0])),
        "mean_log2": (treatment + control) / 2,
    }
    by_row = {}
    flag = np.full(data.sizes["input_row"], "", dtype=object)
    for code, role in enumerate(("control", "treatment")):
        members = data["treated"].values == code
        present = data.coords.get(f"present_{role}", members.sum())
        by_row[f"n_{role}"] = np.broadcast_to(present, flag.shape)
        if data.attrs["values"] == "counts":
            zero = ~(data["expression"].isel(sample=members) > 0).any("sample").values
            flag[data["row"].values[zero]] = f"all zero in {role}"
            by_row["flag"] = flag
    return _input_rows(data, np.argsort(-score, kind="stable"), columns, by_row)


def comparison_table(study: xr.Dataset) -> pd.DataFrame:
    """List every input gene with its q-value and score by each method of `compare`, in the first's order."""
    columns = {
        f"{name}_{method}": values
        for name in ("q_value", "score")
        for method, values in zip(study["scorer"].values, study[name].values, strict=True)
    }
    return _input_rows(study, np.argsort(-study["score"].values[0], kind="stable"), columns, {})


def _input_rows(data: xr.Dataset, order: np.ndarray, by_gene: dict, by_row: dict) -> pd.DataFrame:
    """Frame columns by tested gene and by input row: tested genes in `order`, those seen in one group, the rest."""
    tested = data["row"].values[order]
    others = np.ones(data.sizes["input_row"], dtype=bool)
    others[tested] = False
    status = data["status"].values
    apart = others & np.isin(status, ONLY_IN)
    rows = np.concatenate([tested, np.flatnonzero(apart), np.flatnonzero(others & ~apart)])
    frame = pd.DataFrame(by_gene).take(order).reset_index(drop=True).reindex(pd.RangeIndex(rows.size))
    if "called" in frame:
        frame["called"] = frame["called"].eq(True)
    named = {
        "gene": data["input_gene"].values,
        "status": np.where(others & (status == "tested"), "left out", status),
    }
    frame = frame.assign(**{name: values[rows] for name, values in (by_row | named).items()})
    frame = frame[
        [name for name in COLUMNS if name in frame] + [name for name in frame if name not in COLUMNS]
    ]
    for name in map(str, data.coords):
        if name.startswith("annotation_"):
            short = name.removeprefix("annotation_")
            frame[name if short in frame or short in COLUMNS else short] = data[name].values[rows]
    return frame
