"""A result as one table, with a row for every input gene."""

from collections.abc import Container, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data.screening.status import ONLY_IN
from bayesfdr.output import borrowed, samples
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.tables.sweep import gene_columns

COLUMNS = [
    "gene",
    *("log2fc_span", "log2fc", "log2fc_low", "log2fc_high", "log2fc_raw", "log2fc_raw_se"),
    *("prob_de", "prob_up", "prob_down", "log_odds", "score", "signed_score", "bfdr"),
    *("p_value", "q_value", "called", "status", "q_value_alone", "earlier_log2fc", "earlier_score"),
    *("mean_log2", "n_control", "n_treatment", "n_present", "flag"),
]


def table(result: Result | xr.Dataset) -> pd.DataFrame:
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
        limma); ``prob_de``, ``prob_up``, ``prob_down``; ``log_odds``; ``score``, unless it is the log-odds;
        ``signed_score``; ``bfdr``;
        ``p_value``; ``q_value`` (the predictive FDR); ``called``; ``status``;
        after an earlier study, ``q_value_alone`` and ``earlier_log2fc``; ``mean_log2``; ``n_control``
        and ``n_treatment``, or in other designs ``n_present`` (cells present); ``flag`` (a group without any
        value or read); then the input's annotations. A joint test has each effect's column once for each
        coefficient, as ``log2fc[name]``. It and a slope also have ``log2fc_span``, the highest fitted value less the
        lowest. A model without ``effect`` gives no posterior effect columns. Genes that were not tested come last,
        with the reason in ``status``.
    """
    if isinstance(result, xr.Dataset) and "swept" in result.attrs:
        return _input_rows(result, *gene_columns(result), {})
    found = Findings.of(result)  # type: ignore[arg-type]  # it refuses any other Dataset
    data, sources = found.data, (found.scores, found.significance)
    columns = {name: source[name].values for source in sources for name in COLUMNS[1:] if name in source}
    for name, effects in found.estimates.items():
        columns |= dict(zip(effect_columns(found, name), effects.T, strict=True))
    if found.measure.kind in ("span", "slope"):
        columns["log2fc_span"] = found.span
    columns |= {
        "score" if "log_odds" in found.scores or found.log_odds is None else "log_odds": found.score,
        "signed_score": found.signed_score,
        "mean_log2": found.level,
    }
    columns |= borrowed.columns(found)
    by_row = {}
    if (treated := found.design.hypothesis.groups) is None:
        columns["n_present"] = (~np.isnan(found.values)).sum(axis=1)
    else:
        for role, members in zip(samples.ROLES, (~treated, treated), strict=True):
            present = data.coords.get(f"present_{role}", members.sum())
            by_row[f"n_{role}"] = np.broadcast_to(present, data.sizes["input_row"])
    if found.experiment.counts or (found.flags != "").any():
        by_row["flag"] = flag_column(found, {label: role for role, label in samples.two_groups(data).items()})
    return _input_rows(data, found.order, columns, by_row)


def effect_columns(found: Findings, name: str) -> list[str]:
    """The columns of one of the `estimates`: one, or one for each coefficient."""
    parts = found.coefficients if name.startswith("log2fc_raw") else found.parts
    return [f"{name}[{part}]" if part else name for part in parts]


def flag_column(found: Findings, names: Mapping[str, str]) -> np.ndarray:
    """For each input row, any compared group without a value, under its name in `names` if it has one."""
    flag = np.full(found.data.sizes["input_row"], "", dtype=object)
    lack = "all zero" if found.experiment.counts else "no value"
    for label, genes in found.unseen.items():
        flag[found.data["row"].values[genes]] = f"{lack} in {names.get(label, label)}"
    return flag


def comparison_table(study: xr.Dataset) -> pd.DataFrame:
    """List every input gene with its q-value and score by each method of `compare`, in the first's order."""
    columns = {
        f"{name}_{method}": values
        for name in ("q_value", "score")
        for method, values in zip(study["scorer"].values, study[name].values, strict=True)
    }
    return _input_rows(study, np.argsort(-study["score"].values[0], kind="stable"), columns, {})


def input_order(data: xr.Dataset, order: np.ndarray) -> np.ndarray:
    """The input's rows as a table lists them: the tested genes in `order`, those seen in one group, the rest."""
    tested = data["row"].values[order]
    others = np.ones(data.sizes["input_row"], dtype=bool)
    others[tested] = False
    apart = others & np.isin(data["status"].values, ONLY_IN)
    return np.concatenate([tested, np.flatnonzero(apart), np.flatnonzero(others & ~apart)])


def annotation_columns(data: xr.Dataset, taken: Container[str] = ()) -> dict[str, str]:
    """Each annotation's column in a table: its own name, unless that is one of ours."""
    own = {
        name: name.removeprefix("annotation_")
        for name in map(str, data.coords)
        if name.startswith("annotation_")
    }
    return {
        coord: coord if name in taken or name.partition("[")[0] in COLUMNS else name
        for coord, name in own.items()
    }


def _input_rows(data: xr.Dataset, order: np.ndarray, by_gene: dict, by_row: dict) -> pd.DataFrame:
    """Frame columns by tested gene and by input row."""
    rows = input_order(data, order)
    frame = pd.DataFrame(by_gene).take(order).reset_index(drop=True).reindex(pd.RangeIndex(rows.size))
    if "called" in frame:
        frame["called"] = frame["called"].eq(True)
    status = data["status"].values[rows]
    status = np.where((np.arange(rows.size) >= order.size) & (status == "tested"), "left out", status)
    by_row = {name: values[rows] for name, values in by_row.items()}
    frame = frame.assign(gene=data["input_gene"].values[rows], status=status, **by_row)
    place = {name: position for position, name in enumerate(COLUMNS)}
    # A coefficient's column goes where its kind does. Those of a sweep's combinations stay last.
    kinds = {name: name if "swept" in data.attrs else name.partition("[")[0] for name in frame}
    frame = frame[sorted(frame, key=lambda name: place.get(kinds[name], len(place)))]
    for coord, name in annotation_columns(data, frame).items():
        frame[name] = data[coord].values[rows]
    return frame
