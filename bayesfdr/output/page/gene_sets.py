"""What the pages show of gene sets."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfdr.output.findings import Findings
from bayesfdr.output.page import payload
from bayesfdr.output.tables.gene_sets import SET_COLUMNS, members_of, stored_sets
from bayesfdr.output.text.gene_sets import answer, set_title

MOST_SETS, MOST_SCORES = 2000, 200_000  # in a report
MOST_COMPARED, FEWEST_COMPARED = 200, 10  # in the page of several contrasts
ALIKE = 0.5  # the Jaccard index from which two sets are shown together


def leaders(members: list[np.ndarray]) -> np.ndarray:
    """For each set, best first, the best one that has nearly the same genes and follows no other; or itself."""
    size = np.array(list(map(len, members)))
    matrix = sparse.csr_array((np.ones(size.sum()), np.concatenate(members), np.r_[0, size.cumsum()]))
    both = (matrix @ matrix.T).toarray()
    alike, leader = both >= ALIKE * (size + size[:, None] - both), np.arange(len(size))
    for k in range(len(size)):
        leader[k] = np.argmax(alike[k] & (leader == np.arange(len(size))))
    return leader


def section(found: Findings) -> dict[str, Any] | None:
    """What sets.html and sets.js need."""
    if (tested := stored_sets(found.result)) is None:
        return None
    best = tested.isel(set=slice(min(MOST_SETS, MOST_SCORES // tested.sizes["sample"])))
    members, rank = members_of(tested)[: best.sizes["set"]], np.argsort(found.order)
    cells = {name: best[name].values for name in SET_COLUMNS}
    said = {"up": found.wording.up, "down": found.wording.down, "": ""}
    cells["set"] = np.array(list(map(set_title, cells["set"])), object)
    cells["direction"] = np.array([said[way] for way in cells["direction"]], object)
    columns = dict(SET_COLUMNS)
    if found.joint:
        columns["log2fc"] = columns["log2fc"]._replace(
            title="log₂ span", meaning="Of the members' mean, less the others'."
        )
    else:
        title = "log₂ FC" + " per unit" * (found.measure.kind == "slope")
        columns["log2fc"] = columns["log2fc"]._replace(title=title, style=found.decimals)
    shown = ["set", "q_value", "log2fc", *["direction"] * (not found.joint), "size"]
    numbers = {
        "names": best["set"].values.astype(object),
        "columns": [{"name": name, "style": columns[name].style, "values": cells[name]} for name in shown],
        "called": best["called"].values,
        "leader": leaders(members),
        "scores": best["score"].values.round(3),
        "starts": np.r_[0, cells["size"].cumsum()],
        "members": rank[np.concatenate(members)],
    }
    return {
        "answer": answer(tested, found.nouns, 0),
        "columns": [columns[name] for name in shown],
        "options": list(zip(numbers["names"], cells["set"], strict=True)),
        "total": tested.sizes["set"],
        "packed": payload.pack(numbers),
    }


def by_contrast(each: Mapping[str, Findings], links: Mapping[str, str | None]) -> dict[str, Any] | None:
    """The sets that some contrast calls, or else the best few, each with a cell for every contrast."""
    tables = {
        name: tested[["log2fc", "q_value", "called", "direction"]].to_dataframe()
        for name, found in each.items()
        if (tested := stored_sets(found.result)) is not None
    }
    if not tables:
        return None
    rows = pd.concat(tables.values()).groupby("set", sort=False).agg({"called": "sum", "q_value": "min"})
    rows = rows.sort_values(["called", "q_value"], ascending=[False, True], kind="stable")
    count = int((rows["called"] > 0).sum())

    def cell(contrast: str, name: str) -> dict[str, Any] | None:
        if contrast not in tables or name not in tables[contrast].index:
            return None
        row, link = tables[contrast].loc[name], links[contrast]
        return {
            "change": f"{row['log2fc']:.{2 if each[contrast].joint else each[contrast].decimals}f}",
            "q": f"{row['q_value']:.2g}",
            "look": (row["direction"] or "moved") if row["called"] else "",
            "link": link and f"{link}#{urlencode({'set': name})}",
        }

    shown = rows.index[: np.clip(count, FEWEST_COMPARED, MOST_COMPARED)]
    return {
        "called": count,
        "tested": len(rows),
        "rows": [(set_title(name), [cell(contrast, name) for contrast in each]) for name in shown],
    }
