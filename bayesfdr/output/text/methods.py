"""The methods paragraph: what was done, in the past tense, ready for a paper."""

import json

from bayesfdr.output.findings import Findings
from bayesfdr.output.samples import predictor
from bayesfdr.output.tables.gene_sets import stored_sets
from bayesfdr.output.text import earlier, gene_sets
from bayesfdr.output.text.summary import change_size, sample_sizes
from bayesfdr.output.text.words import adjustments, capital, joined, rate, terms

REFERENCES = (
    "Cao J, Zhang S (2010). Measuring statistical significance for full Bayesian methods in microarray analyses. "
    "Bayesian Analysis 5, 413–428.",
    "Storey JD, Tibshirani R (2003). Statistical significance for genomewide studies. "
    "Proceedings of the National Academy of Sciences 100, 9440–9445.",
)

SHIPPED = "bayesfdr.models"
# Each completes "a hierarchical Bayesian model with ...".
_TREND = "variances shrunk toward {trend}"
_WIDTHS = "effects from a mixture of normal distributions, scaled by the {noun}'s standard deviation"
_TAILS = "t-distributed effects"
MODELS = {
    "normal": f"normal errors, {_TREND}, and {_WIDTHS}",
    "weighted_counts": f"normal errors on the log counts, weighted by their precision, {_TREND}, and {_WIDTHS}",
    "weighted_proportions": f"quasi-binomial errors on the log odds, {_TREND}, and {_WIDTHS}",
    "dropout": f"normal errors, {_TREND}, {_TAILS}, and a probability of detection that rises with the level "
    "in all but a learned share of the {nouns} (missing values were not imputed)",
    "adaptive": "normal errors, shrunken variances and a learned mixture of normal distributions for the effects",
    "student": f"Student t errors, shrunken variances and {_TAILS}",
    "negative_binomial": "negative binomial counts, dispersions shrunk toward a trend in the mean count, "
    f"and {_TAILS}",
    "gamma_gamma": "gamma-distributed intensities whose rates are also gamma-distributed",
    "three_way": "normal errors, shrunken variances and separate gamma distributions for rises and falls",
    "cao": "normal errors, normal effects, and a variance that is either common to many {nouns} or a {noun}'s own",
}
WITHOUT_NOISE_LEVELS = ("cao", "gamma_gamma", "negative_binomial")
# Each completes "These were made by ...".
NULLS = {
    "auto": "removing any estimated effect and exchanging the residuals among the samples as the design allows, "
    "keeping what was learned about each sample, with importance sampling toward the tail",
    "permutation": "permuting the samples' labels as the design allows",
    "cleaned_permutation": "removing the estimated effects and permuting the samples' labels as the design allows",
    "rotation": "removing the estimated effects and randomly rotating the residuals",
    "freedman_lane": "permuting the residuals of the model without the tested effect",
    "residual_bootstrap": "resampling the residuals with replacement",
    "model": "drawing from the fitted model with no change",
}
# Each completes "Counts were ...".
NORMALISATIONS = {
    "none": "not normalised further",
    "unchanged": "normalised between samples on the {nouns} that appeared unchanged",
    "trend": "normalised between samples on the {nouns} that appeared unchanged, with a smooth trend in the level",
    "control_genes": "normalised between samples on a set of control {nouns}",
    "median": "normalised by each sample's median deviation from the {nouns}' means",
    "given": "normalised by size factors supplied with the samples",
    "tmm": "normalised by the trimmed mean of M-values (TMM)",
    "median_of_ratios": "normalised by the median of ratios",
    "total": "normalised by library size",
}
SCALES = {
    "log2": "Log2 values were",
    "linear": "Values were log2-transformed and",
    "counts": "Counts were",
    "proportions": "Proportions were converted to log2 odds and",
}


def methods(found: Findings) -> str:
    """The paragraph. It gives no advice, and names the design by the sheet's columns."""
    said = [*_design(found), *_preparation(found), *_model(found), *_calls(found)]
    sets = stored_sets(found.result)
    return " ".join(said + ([gene_sets.method(sets, found.nouns)] if sets else []))


def _design(found: Findings) -> list[str]:
    versions = json.loads(found.result.attrs.get("versions", "{}"))
    software = " ".join(filter(None, ["bayesfdr", versions.get("bayesfdr")]))
    software += f" (PyMC {versions['pymc']})" if "pymc" in versions else ""
    said = [
        f"{capital(found.nouns)} that differ {found.wording.question} were identified with {software}, "
        f"from {sample_sizes(found)}."
    ]
    said += adjustments(found.result)
    if found.joint and predictor(found.data):
        said.append(f"The {len(found.coefficients)} coefficients of the curve were tested jointly.")
    elif found.joint:
        every = joined(found.coefficient_words, len(found.coefficients))
        said.append(f"The coefficients for {every} were tested jointly.")
    return said


def _preparation(found: Findings) -> list[str]:
    data, named, said = found.data, terms(found.data), []
    if named.get("merge"):
        how = "summed" if found.experiment.counts else "averaged"
        said.append(f"Measurements with the same {named['merge']} were {how} into one sample.")
    method = found.experiment.normalization
    normalised = NORMALISATIONS.get(method, "normalised ({method})").format(nouns=found.nouns, method=method)
    said.append(f"{SCALES[data.attrs['input_values']]} {normalised}.")
    tested, total = data.sizes["gene"], data.sizes["input_row"]
    if tested == total:
        return [*said, f"All {found.genes(total)} were tested."]
    rule = named.get("filter") or f"enough {'reads' if found.experiment.counts else 'values'}"
    return [*said, f"{capital(found.nouns)} were tested if they had {rule} ({tested:,} of {total:,})."]


def _model(found: Findings) -> list[str]:
    name, noun, nouns = found.result.attrs.get("model", ""), found.noun, found.nouns
    # A user's model may bear the name of the shipped one that it was copied from.
    shipped = name in MODELS and found.result.attrs.get("model_module", SHIPPED).startswith(SHIPPED)
    model = f"a {'hierarchical' if shipped else 'custom'} Bayesian model" + (f" (“{name}”)" if name else "")
    model += f" with {MODELS[name].format(noun=noun, nouns=nouns, trend=_trend(found))}" if shipped else ""
    change = f"a change of more than {change_size(found, found.min_lfc)}" if found.min_lfc else "a change"
    said = [f"Each {noun} was modelled as either changed or unchanged in {model}."]
    said += _settings(found, shipped)
    if shipped and "p_r_slope" in _learned(found):
        said.append(f"The prior probability of a change depended on the {noun}'s mean level.")
    said += earlier.methods(found, shipped)
    if "noise_level" in found.data:
        use = ", and noisier samples were given less weight" * (shipped and name not in WITHOUT_NOISE_LEVELS)
        said.append(f"A relative noise level was estimated for each sample across all {nouns}{use}.")
    ratio = "the marginal density of their data over its density without a change"
    rank = ratio if "log_odds" in found.scores else f"their posterior odds of {change}"
    said.append(f"{capital(nouns)} were ranked by {rank}.")
    if "log2fc" in found.effects:
        effects = f"Effects ({found.own})" if found.own else "Fold changes"
        per = " per unit" * (found.measure.kind == "slope")
        said.append(f"{effects}{per} are posterior means, with 95% credible intervals.")
    if found.measure.kind == "span" and not found.own:
        said.append(f"The size of a change is {found.measure.meaning}.")
    return said


def _settings(found: Findings, shipped: bool) -> list[str]:
    """The settings that have a value. A shipped model's switches show in its description."""
    said = [
        f"{key.replace('_', ' ')} "
        + (("on" if value else "off") if isinstance(value, bool) else f"set to {value}")
        for key, value in found.settings.items()
        if not (shipped and isinstance(value, bool))
    ]
    return [f"The model had {joined(said, len(said))}."] if said else []


def _learned(found: Findings) -> set[str]:
    """The shared parameters that were fitted. Settings and data decide which parts a shipped model has."""
    posterior = found.result.children.get("posterior")
    return set() if posterior is None else set(map(str, posterior.data_vars))


def _trend(found: Findings) -> str:
    parts = {"trend": "the mean level", "peptide_slope": "the number of peptides"}
    along = [words for name, words in parts.items() if name in _learned(found)]
    return f"a trend in {joined(along)}" if along else "a common value"


def _calls(found: Findings) -> list[str]:
    null = NULLS.get(found.scores.attrs.get("null_method", ""))
    return [
        f"The false discovery rate (FDR) was estimated by scoring {int(found.scores['null'].count()):,} artificial "
        f"unchanged {found.nouns} under the posterior from the observed data (Cao and Zhang 2010).",
        *([f"These were made by {null}."] if null else []),
        *(["Their true changes were drawn from within the threshold."] if found.min_lfc else []),
        f"{capital(found.nouns)} with a q-value (Storey and Tibshirani 2003) of at most {found.fdr:g} were called "
        f"significant, for an FDR of {rate(found.fdr)}.",
    ]
