"""A result, read once for all the tables, words and plots that are made from it."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayesfdr.data.symbols import symbol_column, symbols
from bayesfdr.data.view import Experiment
from bayesfdr.design import Wording
from bayesfdr.linear.unshrunk import raw_effects
from bayesfdr.linear.values import levels, log_counts
from bayesfdr.notes import Note, recorded
from bayesfdr.output import samples
from bayesfdr.output.measure import Measure, span
from bayesfdr.output.text import words
from bayesfdr.output.tree import group

type Result = xr.DataTree | Findings


class Findings:
    """Arrays follow the tested genes, in the experiment's order. Effects are (gene, coefficient)."""

    def __init__(self, result: xr.DataTree) -> None:
        self.result = result
        self.data, self.scores, self.significance = (
            group(result, name) for name in ("experiment", "scores", "significance")
        )
        self.effects = group(result, "effects") if "effects" in result.children else xr.Dataset()
        self.score, self.called = self.scores["observed"].values, self.significance["called"].values
        self.calls, self.fdr = int(self.called.sum()), float(self.significance.attrs["fdr"])
        self.min_lfc = float(self.scores.attrs.get("min_lfc", 0))
        self.experiment = Experiment.of(self.data)
        self.design, self.wording = self.experiment.design, Wording.of(self.data)
        self.noun, self.nouns = words.noun(self.data), words.nouns(self.data)
        self.main = "log2fc" if "log2fc" in self.effects else "log2fc_raw"  # the best estimate there is
        self.joint = self.design.hypothesis.size > 1
        self.coefficients = list(map(str, self.data["coefficient"].values)) if self.joint else [""]
        self.coefficient_words = list(map(words.readable, self.coefficients))
        self.parts = self.coefficients  # of the model's effect, which may have a dim of its own, or none
        if self.effects and "coefficient" not in self.effects.dims:
            own = [self.effects[dim].values for dim in self.effects.dims if dim != "gene"]
            self.parts = list(map(str, own[0])) if own else [""]
        # What the model calls its effect, if that is no shift in the mean.
        self.own = result.attrs.get("effect") or "the model's effect" * (
            len(self.parts) != len(self.coefficients)
        )

    @classmethod
    def of(cls, result: "Result") -> "Findings":
        """Read a result, unless that is done."""
        return result if isinstance(result, Findings) else cls(result)

    def genes(self, count: int) -> str:
        """A number of genes, or of proteins."""
        return words.counted(count, self.noun)

    def recorded(self, step: str | None = None) -> list[Note]:
        """The notes of one group, or of all."""
        notes = (
            note for node in self.result.subtree if step in (None, node.name) for note in recorded(node.attrs)
        )
        return list({repr(note): note for note in notes}.values())

    def said(self, note: Note) -> str:
        """A note in words."""
        return note.sentence(self.noun)

    @property
    def settings(self) -> dict[str, Any]:
        """The model's settings that have a value."""
        settings = json.loads(self.result.attrs.get("settings", "{}"))
        return {key: value for key, value in settings.items() if value is not None}

    @cached_property
    def measure(self) -> Measure:
        """What `change` is."""
        if self.own and self.effects:
            return Measure.own(self.own, len(self.parts) == 1)
        shift = Measure.of(self.data)
        return replace(shift, up="", down="") if self.own else shift  # the model does not test the shift

    @cached_property
    def order(self) -> np.ndarray:
        """The genes' positions, best first."""
        return np.argsort(-self.score, kind="stable")

    @cached_property
    def values(self) -> np.ndarray:
        """The normalised log2 values."""
        return self.experiment.log2

    @cached_property
    def level(self) -> np.ndarray:
        """The mean of the two groups' levels or, in other designs, of all the values."""
        if (treated := self.design.hypothesis.groups) is None:
            return levels(self.values)
        depth = None if self.experiment.odds else self.experiment.depth
        values = self.values if depth is None else self.experiment.expression / depth
        sides = (values[:, ~treated], values[:, treated])
        means = np.column_stack([np.where(np.isnan(v).all(axis=1), np.nan, levels(v)) for v in sides])
        return levels(means if depth is None else log_counts(means, 1))

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        """The effects under their names in the table: the model's, if it has any, and the raw ones."""
        found = {
            str(name): array.transpose("gene", ...).values.reshape(self.score.size, -1)
            for name, array in self.effects.data_vars.items()
        }
        raw, error = raw_effects(self.values, self.design, trend=self.experiment.counts)
        if "own_effects" in self.result.children:
            error = error * np.sqrt(group(self.result, "own_effects")["inflation"].values)[:, None]
        return found | {"log2fc_raw": raw, "log2fc_raw_se": error}

    @cached_property
    def decimals(self) -> int:
        """How many a fold change is shown with: two, unless that would hide its error, as for a slope per year."""
        errors = self.estimates["log2fc_raw_se"]
        if self.measure.kind == "own":
            errors = (self.estimates["log2fc_high"] - self.estimates["log2fc_low"]) / 4
        typical = np.median(errors[errors > 0]) if (errors > 0).any() else 1
        return 2 if typical >= 0.02 else min(1 - int(np.floor(np.log10(typical))), 12)

    @cached_property
    def span(self) -> np.ndarray:
        """How far each gene's fitted log2 values range, over the levels or the observed range."""
        effects = self.estimates[self.main]
        return (
            span(effects, self.design.hypothesis)
            if self.joint
            else np.abs(effects[:, 0]) * self.measure.reach
        )

    @cached_property
    def change(self) -> np.ndarray:
        """Each gene's `measure`, from the model or else raw. Of several effects of the model's own, the largest."""
        return self.span if self.measure.kind == "span" else _largest(self.estimates[self.main])

    @cached_property
    def raw_change(self) -> np.ndarray:
        """As `change`, but unshrunk wherever the values allow an estimate of a ratio or a slope."""
        if self.measure.kind in ("span", "own"):
            return self.change
        raw = self.estimates["log2fc_raw"][:, 0]
        return np.where(np.isnan(raw), self.change, raw)

    @property
    def log_odds(self) -> np.ndarray | None:
        """The posterior log-odds of a change, if a model gave the scores."""
        return (
            self.scores.get("log_odds", self.scores["observed"]).values if "prob_de" in self.scores else None
        )

    @cached_property
    def signed_score(self) -> np.ndarray:
        """-log10 of the probability of no change, which is free of ties where ``prob_de`` has rounded to 1."""
        strength = self.score if self.log_odds is None else np.logaddexp(0, self.log_odds) / np.log(10)
        return np.copysign(strength, np.nan_to_num(self.change)) if self.measure.up else strength

    @cached_property
    def unseen(self) -> dict[str, np.ndarray]:
        """For each group that is compared, the genes that have no value there, or no read."""
        labels, counts = samples.groups(self.data), self.experiment.counts
        if labels is None or not (counts or not self.experiment.complete):
            return {}
        values, weight = self.experiment.expression, np.abs(self.design.adjusted).sum(axis=1)
        seen = values > 0 if counts else ~np.isnan(values)
        return {
            label: ~seen[:, labels == label].any(axis=1)
            for label in labels.categories
            if weight[labels == label].mean() > 0.2 * weight.mean()
        }

    @cached_property
    def flags(self) -> np.ndarray:
        """For each gene, the name of a group in `unseen` that lacks it, or an empty text."""
        flags = np.full(self.score.size, "", dtype=object)
        for label, genes in self.unseen.items():
            flags[genes] = label
        return flags

    @property
    def value(self) -> str:
        """What a group in `unseen` has none of."""
        return "read" if self.experiment.counts else "value"

    @cached_property
    def symbol_column(self) -> str | None:
        """The annotation that holds gene symbols."""
        return symbol_column(self.data)

    @cached_property
    def input_names(self) -> np.ndarray:
        """Each input row's symbol, or else its id."""
        return symbols(self.data)

    @cached_property
    def names(self) -> np.ndarray:
        """Each tested gene's symbol, or else its id."""
        return self.input_names[self.data["row"].values]


def _largest(effects: np.ndarray) -> np.ndarray:
    return np.take_along_axis(effects, np.nan_to_num(np.abs(effects)).argmax(axis=1)[:, None], axis=1)[:, 0]
