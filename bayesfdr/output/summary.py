"""A result in plain words, for the terminal and for the report."""

import json
import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesfdr.data.status import ONLY_IN
from bayesfdr.output.levels import fold_changes, group

MAX_RHAT, MIN_ESS = 1.01, 400


class Check(NamedTuple):
    """One thing to know before trusting a list."""

    name: str
    text: str
    caution: bool = False


def rate(value: float) -> str:
    """A share as a percentage, without needless digits."""
    return f"{100 * value:.3g}%"


def genes(count: int) -> str:
    """A number of genes."""
    return f"{count:,} gene" + "s" * (count != 1)


def headline(result: xr.DataTree) -> str:
    """The answer in one sentence."""
    data, significance = group(result, "experiment"), group(result, "significance")
    calls = int(significance["called"].sum())
    found = f"{genes(calls)} differ{'s' * (calls == 1)}" if calls else "No gene is found to differ"
    return (
        f"{found} between {data.attrs['treatment']} and {data.attrs['control']} at a false discovery rate of "
        f"{rate(significance.attrs['fdr'])}"
    )


def answer(result: xr.DataTree) -> list[str]:
    """What the list holds, and how far to believe it."""
    data, significance = group(result, "experiment"), group(result, "significance")
    called, q = significance["called"].values, significance["q_value"].values
    control, treatment = data.attrs["control"], data.attrs["treatment"]
    calls, up = int(called.sum()), int((fold_changes(result)[called] > 0).sum())
    if calls:
        false = calls * q[called].max()
        expected = f"About {false:,.0f}" if false >= 1 else "Fewer than one"
        lines = [
            f"Higher in {treatment}: {up:,}. Higher in {control}: {calls - up:,}.",
            f"{expected} of these calls {'are' if false >= 1.5 else 'is'} expected to be false.",
        ]
    else:
        lines = [f"The smallest q-value is {np.nanmin(q):.2g}. This does not show that nothing has changed."]
    for status, label in zip(ONLY_IN, (control, treatment), strict=True):
        if count := int((data["status"].values == status).sum()):
            lines.append(f"Seen only in {label}, so listed apart, untested: {genes(count)}.")
    return lines


def checks(result: xr.DataTree) -> list[Check]:
    """The contrast, the null data and the diagnostics."""
    data, significance = group(result, "experiment"), group(result, "significance")
    treated, attrs = data["treated"].values, significance.attrs
    control, treatment = data.attrs["control"], data.attrs["treatment"]
    null = _null(result)
    found = [
        Check(
            "Contrast",
            f"log2({treatment} / {control}), {treated.sum()} against {(treated == 0).sum()} samples"
            f"{_adjustment(data)}. A positive value is higher in {treatment}.",
        ),
        Check("Genes tested", f"{data.sizes['gene']:,} of {data.sizes['input_row']:,}."),
        Check("Model", f"{_model(result)}; the samples are {_normalised(data)}."),
        _convergence(result),
        Check("Null data", null[:1].upper() + null[1:]),
        Check("Unchanged", f"pi0 = {attrs['pi0']:.2f} of the genes tested ({attrs['pi0_method']})."),
        _p_values(significance["p_value"].values),
    ]
    if (scores := group(result, "scores")).attrs.get("nested"):
        error = float(scores["prob_de_error"].max())
        text = f"{scores.attrs['nested']:,} scores needed nested MCMC; prob_de has an error of up to {error:.2g}."
        found.append(Check("Integration", text))
    if significance["called"].any() and not math.isnan(bound := attrs["fdp_bound"]):
        text = f"In this one list, the share of false calls is at most {bound:.0%}, with 90% confidence."
        if wide := bound > max(4 * attrs["fdr"], 0.25):
            text += " The rate is an average; one list can stray far if it is short or genes move together."
        found.append(Check("Spread", text, wide))
    if "bfdr" in significance:
        count = int((significance["bfdr"] <= attrs["fdr"]).sum())
        text = (
            f"It would call {genes(count)}. It takes the priors at face value, so the list does not use it."
        )
        found.append(Check("Bayesian FDR", text))
    return found


def notes(result: xr.DataTree) -> list[str]:
    """Every default applied and fallback taken, at any step."""
    return list(
        dict.fromkeys(n for node in result.subtree for n in json.loads(node.attrs.get("notes", "[]")))
    )


def methods(result: xr.DataTree) -> str:
    """A paragraph for a paper's methods."""
    data, attrs = group(result, "experiment"), group(result, "significance").attrs
    treated, versions = data["treated"].values, json.loads(result.attrs.get("versions", "{}"))
    scale = {"log2": "Log2 values", "linear": "Values, after taking log2,", "counts": "Counts"}
    return (
        f"We compared {data.attrs['treatment']} (n = {treated.sum()}) with {data.attrs['control']} "
        f"(n = {(treated == 0).sum()}){_adjustment(data)}, testing {data.sizes['gene']:,} of "
        f"{genes(data.sizes['input_row'])}. {scale[data.attrs['input_values']]} were {_normalised(data)}. "
        f"Genes were ranked by their posterior odds of change under the model {_model(result)}. "
        f"Null data were made as follows: {_null(result).rstrip('.')}. They were scored under the posterior "
        "from the observed data, giving the predictive Bayesian false discovery rate (Cao and Zhang 2010) "
        "and q-values (Storey and Tibshirani 2003), with the share of unchanged genes taken as "
        f"{attrs['pi0']:.2f} ({attrs['pi0_method']}). Genes with a q-value of at most "
        f"{attrs['fdr']:g} were called. The seed was {result.attrs.get('seed')}. "
        f"Software: {', '.join(f'{name} {version}' for name, version in versions.items())}."
    )


def _model(result: xr.DataTree) -> str:
    settings = json.loads(result.attrs.get("settings", "{}"))
    given = ", ".join(f"{key} = {value}" for key, value in settings.items() if value is not None)
    return f"{result.attrs.get('model', 'unnamed')}" + (f" ({given})" if given else "")


def _null(result: xr.DataTree) -> str:
    scores = group(result, "scores")
    text = scores.attrs.get("null_notes", f"{scores.sizes['resample']} resamples, supplied by the user.")
    return text.removeprefix("Null data: ")


def _normalised(data: xr.Dataset) -> str:
    phrases = {
        "none": "not normalised",
        "unchanged": "normalised on the genes that appear unchanged",
        "given": "normalised by the size factors given",
    }
    return phrases.get(data.attrs["normalize"], f"normalised by the method {data.attrs['normalize']!r}")


def _adjustment(data: xr.Dataset) -> str:
    terms = [f"{np.unique(data['block']).size} blocks"] if "block" in data else []
    terms += list(data["covariate"].values) if "covariates" in data else []
    return f", adjusting for {', '.join(terms)}" if terms else ""


def _convergence(result: xr.DataTree) -> Check:
    stats = group(result, "sample_stats") if "sample_stats" in result.children else xr.Dataset()
    rhat, ess = stats.attrs.get("max_rhat", math.nan), stats.attrs.get("min_ess", math.nan)
    if "posterior" not in result.children or not result["posterior"].data_vars:
        return Check("Convergence", "The model has no shared parameter to sample.")
    divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
    text = (
        f"Largest R-hat {rhat:.3f}, smallest ESS {ess:,.0f} ({stats.attrs.get('sampler', 'unknown sampler')})"
    )
    text += f"; {divergences} divergent transitions." if divergences else "."
    return Check("Convergence", text, not (rhat <= MAX_RHAT and ess >= MIN_ESS) or divergences > 0)


def _p_values(p: np.ndarray) -> Check:
    """A mixture of unchanged and changed genes has a density that never rises."""
    middle, end = np.count_nonzero((p > 0.35) & (p <= 0.6)), np.count_nonzero(p > 0.75)
    if end > 1.25 * middle + 3 * math.sqrt(middle + end):
        return Check(
            "p-values",
            "They pile up near 1: the null data vary more than the experiment does, so genes may be missed. "
            "Look for a batch or a pairing that is not in the design.",
            True,
        )
    return Check("p-values", "No excess near 1, which would suggest a batch or a pairing left out.")
