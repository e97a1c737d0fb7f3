"""Several contrasts of one matrix, side by side."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.output.atomic import PathLike
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.page import payload
from bayesfdr.output.page.document import write_page
from bayesfdr.output.page.gene_sets import by_contrast
from bayesfdr.output.tables.columns import Column, described
from bayesfdr.output.tables.gene_sets import with_sets
from bayesfdr.output.tables.table import annotation_columns, flag_column
from bayesfdr.output.text import summary, words
from bayesfdr.output.text.checks import checks
from bayesfdr.sets.collection import GeneSets

MOST_PATTERNS = 15


class Pair(NamedTuple):
    """The calls that two contrasts share. If one has no direction, as a joint test, ``opposite`` is None."""

    first: str
    second: str
    both: int
    opposite: int | None


class Overlap:
    """Arrays are (input row, contrast), with the rows that are called most often, and most surely, first."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        if not isinstance(results, Mapping) or hasattr(results, "children") or len(results) < 2:
            raise InputError("Give two or more results by name, as in {'KO': first, 'drug': second}.")
        self.found = {str(name): Findings.of(result) for name, result in results.items()}
        self.names, self.first = list(self.found), next(iter(self.found.values()))
        ids = self.first.data["input_gene"].values
        q, change = np.full((2, ids.size, len(results)), np.nan)
        called = np.zeros(q.shape, dtype=bool)
        for j, (name, found) in enumerate(self.found.items()):
            if not np.array_equal(found.data["input_gene"].values, ids):
                raise InputError(
                    f"{name!r} and {self.names[0]!r} have different genes. Compare contrasts of one matrix."
                )
            rows = found.data["row"].values
            q[rows, j], change[rows, j] = found.significance["q_value"].values, found.change
            called[rows, j] = found.called
        self.rows = np.lexsort(
            [-np.nansum(np.abs(change), axis=1), np.fmin.reduce(q, axis=1), -called.sum(axis=1)]
        )
        self.q, self.change, self.called = q[self.rows], change[self.rows], called[self.rows]

    def table(self) -> pd.DataFrame:
        """Every input gene, with its fold change, q-value, call and any flag in each contrast."""
        data = self.first.data
        columns = {"gene": data["input_gene"].values[self.rows], "called_in": self.called.sum(axis=1)}
        for j, name in enumerate(self.names):
            parts = {"log2fc": self.change, "q_value": self.q, "called": self.called}
            columns |= {f"{kind}[{name}]": values[:, j] for kind, values in parts.items()}
            if (self.found[name].flags != "").any():
                columns[f"flag[{name}]"] = flag_column(self.found[name], {})[self.rows]
        for coord, name in annotation_columns(data, columns).items():
            columns[name] = data[coord].values[self.rows]
        return pd.DataFrame(columns)

    def headline(self) -> str:
        """The overlap in one sentence."""
        some, every = (int(test(self.called, axis=1).sum()) for test in (np.any, np.all))
        return (
            f"{self.first.genes(some)} {'is' if some == 1 else 'are'} called in at least one of "
            f"{len(self.names)} contrasts, and {f'{every:,}' if every else 'none'} in "
            + ("both" if len(self.names) == 2 else "all")
        )

    def patterns(self) -> list[tuple[list[bool], int]]:
        """Each set of contrasts in which some genes are called, and in no other; the commonest first."""
        sets, counts = np.unique(self.called[self.called.any(axis=1)], axis=0, return_counts=True)
        return [(sets[i].tolist(), int(counts[i])) for i in np.argsort(-counts, kind="stable")]

    def pairs(self) -> list[Pair]:
        """What each two contrasts share."""
        found = []
        for (i, a), (j, b) in itertools.combinations(enumerate(self.names), 2):
            both = self.called[:, i] & self.called[:, j]
            opposite = int((self.change[both, i] * self.change[both, j] < 0).sum())
            directed = self.found[a].measure.up and self.found[b].measure.up
            found.append(Pair(a, b, int(both.sum()), opposite if directed else None))
        return found


def overlap_report(
    results: Mapping[str, Result], path: PathLike, *, linked: bool = False, gene_sets: GeneSets | None = None
) -> None:
    """Write one offline page that compares the lists of several contrasts, in one atomic step.

    Parameters
    ----------
    results
        Results of `analyze` on one matrix, by name.
    path
        The file to write.
    linked
        Whether each name is a folder beside `path` that holds that contrast's ``report.html``.
    gene_sets
        Sets to test and to show, as for `enrichment`; by default any that the result was saved with.
    """
    overlap = Overlap(results)
    first, frame, patterns = overlap.first, overlap.table(), overlap.patterns()
    shown: list[dict[str, Any]] = [
        {"name": "called_in"} | Column("Called in", "whole", "The lists that hold it.")._asdict()
    ]
    for contrast, found in overlap.found.items():
        measure, flag = found.measure, f"flag[{contrast}]"
        effect = Column(
            measure.title, 2 if measure.kind == "span" else found.decimals, f"Estimate of {measure.meaning}."
        )
        for kind, column in (("q_value", described("q_value", found)), ("log2fc", effect)):
            column = column._replace(title=f"{column.title}: {contrast}")
            shown.append(column._asdict() | {"name": f"{kind}[{contrast}]", "marked": f"called[{contrast}]"})
        shown[-1] |= {"flagged": flag} if flag in frame else {}
    kinds = ("log2fc", "q_value", "called", "flag")
    saved = [
        "called_in",
        *filter(frame.__contains__, (f"{kind}[{name}]" for name in overlap.names for kind in kinds)),
    ]
    links = {name: f"./{quote(name, safe='')}/report.html" if linked else None for name in overlap.names}
    table = payload.gene_table(first, frame, overlap.rows, shown, saved)
    content = {
        "table": table,
        "contrasts": [
            {"name": name, "label": words.short(name, 28), "link": links[name]}
            | {"title": found.measure.title, "decimals": found.decimals}
            for name, found in overlap.found.items()
        ],
    }
    contrasts = [
        {
            "name": name,
            "link": links[name],
            "flagged": f"flag[{name}]" in frame,
            "headline": summary.headline(found),
            "answer": " ".join([summary.answer(found)[0], *summary.unseen(found)]),
            "found": found,
        }
        for name, found in overlap.found.items()
    ]
    cautions: dict[str, list[str]] = {}  # each once, with the contrasts that have it
    for name, found in overlap.found.items():
        for check in checks(found):
            if check.caution:
                cautions.setdefault(f"{check.text} {check.advice}", []).append(name)
    write_page(
        "overlap",
        path,
        title=overlap.headline(),
        noun=first.noun,
        contrasts=contrasts,
        cautions=cautions,
        skipped=[first.said(note) for note in first.recorded() if note.kind == "skipped level"],
        patterns=patterns[:MOST_PATTERNS],
        other_patterns=sum(count for _, count in patterns[MOST_PATTERNS:]),
        pairs=overlap.pairs(),
        sets=by_contrast({name: with_sets(found, gene_sets) for name, found in overlap.found.items()}, links),
        Nouns=words.capital(first.nouns),
        table=table,
        rows=len(frame),
        payloads={"data": payload.pack(content)},
    )
