"""Bring a result of an earlier format up to the present one."""

import json
import re
from collections.abc import Iterable

import numpy as np
import xarray as xr

from bayesfdr.design.layout import renumbered
from bayesfdr.estimators.null_record import Null, Rules
from bayesfdr.notes import Note, quoted, stored


def from_format_1(tree: xr.DataTree) -> None:
    """Format 1 named its null's rules in attributes. Recover what they came to from the p-values and pi0 it stored.

    `significance` then gives the stored q-values again. Scores that were saved alone get the paper's p-values and a
    pi0 of 1, which never call more.
    """
    for node in tree.subtree:
        if node.attrs.get("pi0_rule") != "upper" or "null" not in node:
            continue
        record = Null(Rules(upper_half=0.0))
        if "significance" in tree.children:
            found, pooled = tree["significance"], int(node["null"].count())
            p = np.asarray(found["p_value"])
            half = (int(np.count_nonzero(p >= 0.5)) + 1) / np.isfinite(p).sum() / found.attrs["pi0"]
            estimated = found.attrs["pi0_method"] == "upper limit" and found.attrs["pi0"] < 1
            # A gene beyond every null score counted as less than one.
            own = np.where(p * (pooled + 1) < 1 - 1e-9, pooled * p / (1 - p.clip(max=0.5)), 1)
            record = Null(Rules(upper_half=half if estimated else 0.0), own_weight=own)
        node.dataset = node.to_dataset(inherit=False).assign_coords(record.coords("null_gene"))


def from_format_2(tree: xr.DataTree) -> None:
    """Format 2 held an experiment's scale and normalisation in attributes alone, and no cells of its design.

    The rules of its null gave all observed genes one weight, and its notes were sentences.
    """
    data = next((node.dataset for node in tree.subtree if "expression" in node.data_vars), xr.Dataset())
    names, feature = list(data.indexes.get("sample", [])), data.attrs.get("feature", "gene")
    for node in tree.subtree:
        if "notes" in node.attrs:
            texts, cautions = (json.loads(node.attrs.get(name, "[]")) for name in ("notes", "cautions"))
            notes = (_record(text, text in cautions, names, feature) for text in texts)
            node.attrs["records"] = stored(notes, feature)["records"]
        if "expression" in node.data_vars and "normalize" in node.attrs:
            held = {"input_values": node.attrs["input_values"], "normalization": node.attrs["normalize"]}
            held["offset_error"] = (3 / node.sizes["gene"]) ** 0.5 * (held["normalization"] == "unchanged")
            node.dataset = node.to_dataset(inherit=False).assign(held)
        if "expression" in node.data_vars and "group" in node.coords:
            node.dataset = node.to_dataset(inherit=False).assign_coords(
                cell=("sample", renumbered(np.asarray(node["group"])))
            )
        if "rules" in node.coords and "own_weight" in (rules := json.loads(node["rules"].item())):
            genes = "null_gene" if "null_gene" in node.dims else "gene"
            own = np.full(node.sizes[genes], rules.pop("own_weight"))
            rules.pop("first_weights", None)
            record = Null(Rules(**rules), own_weight=own)
            node.dataset = (
                node.to_dataset(inherit=False).drop_vars("rules").assign_coords(record.coords(genes))
            )


def _record(text: str, caution: bool, names: Iterable[str], feature: str) -> Note:
    if match := re.fullmatch(r"([\d,]+) of ([\d,]+) \w+ are not tested: (.*)\.", text):
        count, total = (int(number.replace(",", "")) for number in match.groups()[:2])
        return Note.of("untested", count=count, total=total, tally=match[3])
    samples = [name for name in names if quoted(name) in text]
    text = re.sub(r"(?<= )gene(?=s?\b)", feature, text)
    return Note.of("worded caution" if caution else "worded", samples, text=text)
