"""A result as one table, with a row for every input gene."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.output.levels import group, group_levels

COLUMNS = ["gene", "log2fc", "log2fc_low", "log2fc_high", "log2fc_raw", "prob_de", "prob_up", "prob_down", "log_odds", "bfdr", "p_value", "q_value", "called", "status", "mean_log2", "n_control", "n_treatment"]


def table(result: xr.DataTree) -> pd.DataFrame:
    """List every input gene, best first.

    Parameters
    ----------
    result
        From `analyze` or `load`.

    Returns
    -------
    DataFrame
        ``gene``; ``log2fc``, ``log2fc_low`` and ``log2fc_high`` (posterior mean and 95% interval, treatment
        over control); ``log2fc_raw``; ``prob_de``, ``prob_up``, ``prob_down``; ``log_odds``; ``bfdr``;
        ``p_value``; ``q_value`` (the predictive FDR); ``called``; ``status``; ``mean_log2``; ``n_control``
        and ``n_treatment`` (cells present); then the input's annotations. A model without ``effect`` gives
        no posterior effect columns. Genes that were not tested come last, with the reason in ``status``.
    """
    data, scores = group(result, "experiment"), group(result, "scores")
    sources = [group(result, name) for name in ("scores", "significance", "effects") if name in result]
    columns = {name: source[name].values for source in sources for name in COLUMNS[1:] if name in source}
    control, treatment = group_levels(data)
    present, treated = (
        ~np.isnan(data["expression"].transpose("gene", "sample").values),
        data["treated"].values == 1,
    )
    columns |= {
        "log_odds" if "prob_de" in scores else "score": scores["observed"].values,
        "log2fc_raw": treatment - control,
        "mean_log2": (treatment + control) / 2,
        "n_control": pd.array(present[:, ~treated].sum(axis=1), "Int64"),
        "n_treatment": pd.array(present[:, treated].sum(axis=1), "Int64"),
    }
    return input_rows(data, columns, np.argsort(-scores["observed"].values, kind="stable"))


def input_rows(data: xr.Dataset, columns: dict, order: np.ndarray) -> pd.DataFrame:
    """Frame `columns` of the tested genes in `order`, add the untested rows, and name and annotate all."""
    tested = data["row"].values[order]
    rows = np.concatenate([tested, np.setdiff1d(np.arange(data.sizes["input_row"]), tested)])
    frame = pd.DataFrame(columns).take(order).reset_index(drop=True).reindex(pd.RangeIndex(rows.size))
    if "called" in frame:
        frame["called"] = frame["called"].eq(True)
    frame["gene"] = data["input_gene"].values[rows]
    frame["status"] = data["status"].values[rows]
    frame.loc[(frame.index >= tested.size) & (frame["status"] == "tested"), "status"] = "left out"
    frame = frame[
        [name for name in COLUMNS if name in frame] + [name for name in frame if name not in COLUMNS]
    ]
    for name in map(str, data.coords):
        if name.startswith("annotation_"):
            short = name.removeprefix("annotation_")
            frame[name if short in frame else short] = data[name].values[rows]
    return frame
