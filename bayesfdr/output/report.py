"""One HTML file, needing no network, that tells a colleague the answer and whether to trust it."""

import base64
import gzip
import hashlib
import io
import json
import re
import warnings
from collections.abc import Callable
from importlib.resources import files

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import rc_context
from matplotlib.figure import Figure

from bayesfdr.data.status import ONLY_IN
from bayesfdr.output import plots, summary
from bayesfdr.output.atomic import PathLike, replacing
from bayesfdr.output.plots.style import SIZE
from bayesfdr.output.table import COLUMNS, table

MAX_ROWS = 100_000
MAX_ANNOTATIONS, MAX_TEXT = 3, 60

NUMBERS = {
    "log2fc": "log₂ FC",
    "log2fc_low": "2.5%",
    "log2fc_high": "97.5%",
    "log2fc_raw": "Raw log₂ FC",
    "prob_de": "P(changed)",
    "p_value": "p-value",
    "q_value": "q-value",
}
PLOTS = (plots.fdr_curve, plots.scores, plots.p_values, plots.pca, plots.volcano, plots.ma)


def report(result: xr.DataTree, path: PathLike) -> None:
    """Write a result as one offline HTML page, in one atomic step.

    The page gives the answer, the checks, six plots, a searchable and sortable table of the best 100,000
    genes, and a methods paragraph.

    Parameters
    ----------
    result
        From `analyze` or `load`.
    path
        The file to write.
    """
    frame = table(result)
    annotations = _annotations(frame)
    name = frame[annotations[0]] if annotations and _is_name(annotations[0]) else frame["gene"]
    name = name.where(name.fillna("") != "", frame["gene"]).astype(str).str.slice(0, MAX_TEXT)
    roles = [result["experiment"].attrs[role] for role in ("control", "treatment")]
    source = files("bayesfdr.output")
    script, style, template = (
        source.joinpath(f"report.{kind}").read_text("utf-8") for kind in ("js", "css", "html")
    )
    page = jinja2.Template(
        template, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    ).render(
        headline=summary.headline(result),
        answer=summary.answer(result),
        best=name[frame["called"]].head(8).tolist(),
        checks=summary.checks(result),
        notes=summary.notes(result),
        images={plot.__name__: _image(plot, result) for plot in PLOTS},
        apart={
            role: name[frame["status"] == status].tolist()
            for role, status in zip(roles, ONLY_IN, strict=True)
        },
        rows=len(frame),
        max_rows=MAX_ROWS,
        table=_packed(frame.head(MAX_ROWS), annotations),
        methods=summary.methods(result),
        inputs=json.loads(result.attrs.get("inputs", "{}")),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", newline="\n")


def _is_name(column: str) -> bool:
    return bool(re.search("symbol|gene.?name", column, re.IGNORECASE))


def _annotations(frame: pd.DataFrame) -> list[str]:
    """The few annotation columns that a reader is likeliest to search."""
    extra = [name for name in frame.columns if name not in COLUMNS]
    extra.sort(key=lambda name: (not _is_name(name), not re.search("name|desc", name, re.IGNORECASE)))
    return extra[:MAX_ANNOTATIONS]


def _image(plot: Callable[..., Figure], result: xr.DataTree) -> str:
    """A plot as SVG in base64. The browser draws its text, so labels in any script are readable."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesfdr"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(SIZE)
        plot(result, ax=figure.add_axes((0.135, 0.135, 0.835, 0.775)))  # fixed margins: a layout draws twice
        figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _packed(frame: pd.DataFrame, annotations: list[str]) -> str:
    """The table's columns as JSON, gzipped and in base64, which also keeps its text out of the markup."""
    columns = [("text", "Gene", frame["gene"].astype(str).str.slice(0, 4 * MAX_TEXT))]
    columns += [
        ("text", name, frame[name].astype("str").fillna("").str.slice(0, MAX_TEXT)) for name in annotations
    ]
    for name, title in NUMBERS.items():
        if name in frame:
            small = name.endswith("_value")
            columns.append(("small" if small else "number", title, frame[name].round(12 if small else 3)))
    status = frame["status"].where(
        frame["status"] != "tested", np.where(frame["called"], "called", "not called")
    )
    if "flag" in frame:
        status = status.where(frame["flag"] == "", status + "; " + frame["flag"])
    columns.append(("status", "Result", status))
    records = pd.Series(
        [{"kind": kind, "title": title, "values": v.to_numpy()} for kind, title, v in columns]
    )
    text = records.to_json(orient="values", double_precision=12)
    return base64.b64encode(gzip.compress(text.encode(), 3, mtime=0)).decode()
