"""The samples of an experiment: their groups, the sheet's columns and their quality."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.adjust.noise import noise_levels
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design, Hypothesis
from bayesfdr.linear.regression import LeastSquares, present_weights
from bayesfdr.linear.values import evenly
from bayesfdr.output.text.words import terms

ROLES = ("control", "treatment")


def groups(data: xr.Dataset) -> pd.Categorical | None:
    """Each sample's condition or cell of the design, with any control first. A numeric predictor has none."""
    hypothesis = Hypothesis.of(data)
    if "group" in data.coords and "control" not in data.attrs:
        labels, formula = data.variables["group"].values, terms(data).get("formula") or ""
        place = hypothesis.columns @ np.arange(1, hypothesis.size + 1)
        # Cells are ordered by each factor in turn. A level goes where the tested columns put its samples.
        columns = _columns(data)
        named = sorted((name for name in columns if name in formula), key=formula.index)
        factors = [
            columns[name]
            for name in named
            if len(set(zip(labels, columns[name], strict=True))) == len(set(labels))
        ]
        key = {
            label: [
                (place[levels == levels[j]].mean().round(6), _natural(levels[j]))
                for levels in (*factors, labels)
            ]
            for label, j in zip(*np.unique(labels, return_index=True), strict=True)
        }
        return pd.Categorical(labels, sorted(key, key=key.__getitem__))
    if hypothesis.groups is None:
        return None
    return pd.Categorical.from_codes(
        hypothesis.groups.astype(int), [data.attrs.get(role, role) for role in ROLES]
    )


def two_groups(data: xr.Dataset) -> dict[str, str]:
    """The names of the control and the treatment, by role. Empty unless those two hold all the samples."""
    if Hypothesis.of(data).groups is None or (labels := groups(data)) is None:
        return {}
    return dict(zip(ROLES, labels.categories, strict=True))


def predictor(data: xr.Dataset) -> tuple[str, pd.Categorical] | None:
    """The sheet's column of numbers whose slope is tested, with its name."""
    name = terms(data).get("predictor")
    if f"sheet_{name}" not in data.coords:
        return None
    cells = _categories(data[f"sheet_{name}"].values)
    return None if name is None or numbers(cells) is None else (name, cells)


def sheet(data: xr.Dataset) -> dict[str, pd.Categorical]:
    """The sheet's columns, as text. A result of format 1 kept no sheet, so its blocks stand in."""
    columns = _columns(data)
    if not columns and (block := Design.of(data).block) is not None:
        columns["block"] = block + 1
    found = {name: _categories(cells) for name, cells in columns.items()}
    if (labels := groups(data)) is None:
        return found
    # The column of conditions takes the groups' order, so that each keeps its colour.
    same = [name for name, cells in found.items() if list(cells) == list(labels)]
    name = same[0] if same else "condition" if "control" in data.attrs else "group in the design"
    return {name: labels} | {other: cells for other, cells in found.items() if other != name}


def numbers(cells: pd.Categorical) -> np.ndarray | None:
    """A column as numbers, if that is all it holds beside blanks."""
    text = pd.Series(cells).astype(str)
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)
    known = np.isfinite(values)
    return values if known.any() and text[~known].isin(["", "NA"]).all() else None


def noise(data: xr.Dataset) -> np.ndarray:
    """Each sample's noise over the median sample's. A result of format 1 learned none, so it is measured now."""
    level = Experiment.of(data).noise_level
    level = level if "noise_level" in data else noise_levels(_stronger(data), Design.of(data))
    return level / np.median(level)


def scatter(data: xr.Dataset) -> np.ndarray:
    """A robust standard deviation of each sample's residuals. It is NaN if the design fits the sample exactly."""
    values, design = _stronger(data), Design.of(data)
    model = LeastSquares(replace(design, subject=None), present_weights(values))
    residuals = model.solve(values)[1] / np.sqrt(np.where(model.freedom > 1e-6, model.freedom, np.nan))
    return 1.4826 * pd.DataFrame(residuals).abs().median().to_numpy()


def quality(data: xr.Dataset) -> pd.DataFrame:
    """A row for each sample. Reads and missing values are counted among the tested genes."""
    experiment = Experiment.of(data)
    values = experiment.expression
    columns = {"sample": data["sample"].values, "group": groups(data)}
    columns |= {"noise_level": noise(data), "scatter": scatter(data)}
    if experiment.depth is not None:
        factors = np.exp(np.log(np.atleast_2d(experiment.depth)).mean(axis=0))  # they may differ by gene
        columns |= {"reads": np.nansum(values, axis=0), "size_factor": factors}
        columns["zeros"] = (values == 0).mean(axis=0)
    if not experiment.complete:
        columns["missing"] = np.isnan(values).mean(axis=0)
    if experiment.detection:
        columns["detection_limit"] = experiment.detection.limit
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})


def _columns(data: xr.Dataset) -> dict[str, np.ndarray]:
    names = (name for name in map(str, data.coords) if name.startswith("sheet_"))
    return {name.removeprefix("sheet_"): data.variables[name].values for name in names}


def _stronger(data: xr.Dataset) -> np.ndarray:
    """The log2 values of some well measured genes."""
    return evenly(Experiment.of(data).well_measured, 2000)


def _categories(cells: np.ndarray) -> pd.Categorical:
    texts = [str(cell) for cell in cells]
    return pd.Categorical(texts, sorted(dict.fromkeys(texts), key=_natural))


def _natural(text: str) -> list:
    """A key by which 2h comes before 12h."""
    return [float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", text))]
