"""From a setting to a random experiment whose true effects are known.

Exchangeable noise, real or simulated, is shifted in log2 by the nuisance terms, the effects and any uneven noise.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks import real_data
from benchmarks.calibration.settings import SUBJECTS, Setting

GENES = 600
EARLIER_SAMPLES = 8
REAL = {"log2": ("skin_ageing", "lapointe_prostate"), "counts": ("yeast48", "gtex_brain")}


class Layout(NamedTuple):
    sheet: dict[str, np.ndarray]
    options: dict[str, Any]
    tested: np.ndarray  # what a unit of effect adds to each sample
    nuisance: np.ndarray  # (sample, term), on which genes have random coefficients
    exposed: np.ndarray  # marks the samples whose noise would mislead a test most
    own: np.ndarray | None = None  # (sample, subject): the subjects' own responses


def _indicators(codes: np.ndarray) -> np.ndarray:
    return np.eye(codes.max() + 1)[codes]


def _words(prefix: str, codes: np.ndarray) -> np.ndarray:
    return np.array([f"{prefix}{code}" for code in codes])


def layout(s: Setting, rng: np.random.Generator) -> Layout:
    """The last cell is the one that changes. In an unbalanced design it is the small one."""
    size, design, unbalanced = int(s["replicates"]), s["design"], s["balance"] == "unbalanced"
    cells = {"contrast": 3, "joint": 3, "interaction": 4}.get(design, 2)
    cell = np.repeat(
        range(cells), [size * (1 + unbalanced * (2 if cells == 2 else 1))] * (cells - 1) + [size]
    )
    last, none, n = cell == cells - 1, np.empty((len(cell), 0)), len(cell)
    sheet, two = {"condition": _words("c", cell)}, {"control": "c0", "treatment": "c1"}
    match design:
        case "pairs" | "batch":
            block = np.arange(n) % (size if design == "pairs" else 2)
            return Layout(
                sheet | {"block": _words("b", block)},
                two | {"block": "block"},
                last,
                _indicators(block),
                last,
            )
        case "covariate":
            x = rng.normal(0.5 * last)
            return Layout(sheet | {"x": x}, two | {"covariates": "x"}, last, x[:, None] / 2, last)
        case "slope":
            x = rng.lognormal(0, 1.2, n) if unbalanced else rng.random(n)
            x = x / (2 * x.std())
            return Layout({"x": x}, {"design": "~ x"}, x, none, x >= np.quantile(x, 0.8))
        case "contrast":
            return Layout(sheet, {"contrast": "c2 - c1"}, last, _indicators(cell)[:, :1], last)
        case "joint":
            return Layout(sheet, {"design": "~ condition"}, last, none, last)
        case "interaction":
            sheet = {"a": _words("a", cell // 2), "b": _words("b", cell % 2)}
            return Layout(sheet, {"design": "~ a * b", "test": "a:b"}, last, np.c_[cell // 2, cell % 2], last)
        case _ if design in SUBJECTS:
            who, visit = np.repeat(range(n), 3), np.tile([0, 0.5, 1], n)
            sheet = {"condition": sheet["condition"][who], "who": _words("p", who), "visit": visit}
            if design == "nested subjects":
                return Layout(sheet, two | {"subject": "who"}, last[who], _indicators(who) / 2, last[who])
            options = {"design": "~ condition * visit", "test": "condition:visit", "subject": "who"}
            own = _indicators(who) * (2 * visit[:, None] - 1)
            return Layout(sheet, options, last[who] * visit, _indicators(who) / 2, last[who], own)
    return Layout(sheet, two, last, none, last)


def _real(values: str, samples: int, rng: np.random.Generator) -> np.ndarray | None:
    """Random samples of one condition of a public experiment, if any has enough."""
    pools = [pool for name in REAL[values] if (pool := real_data.replicates(name)).shape[1] >= samples]
    if not pools:
        return None
    pool = pools[rng.integers(len(pools))]
    usable = np.flatnonzero(pool.mean(axis=1) >= 10 if values == "counts" else np.isfinite(pool).all(axis=1))
    return pool[
        np.ix_(rng.choice(usable, GENES, replace=False), rng.choice(pool.shape[1], samples, replace=False))
    ]


def _simulated(kind: str, samples: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of variance 1. Correlated genes load on three factors, which hold a third of it."""
    if kind == "heavy tails":
        return rng.standard_t(4, (GENES, samples)) / 2**0.5
    noise = rng.normal(size=(GENES, samples))
    if kind == "normal":
        return noise
    return (2 / 3) ** 0.5 * noise + rng.normal(size=(GENES, 3)) @ rng.normal(size=(3, samples)) / 3


def _extra_noise(kind: str, plan: Layout, rng: np.random.Generator) -> np.ndarray:
    """In units of each gene's sd."""
    noise = rng.normal(size=(GENES, len(plan.tested)))
    match kind:
        case "a noisier cell":
            return 3**0.5 * noise * plan.exposed
        case "a fifth of the genes":
            return 8**0.5 * noise * plan.exposed * (rng.random((GENES, 1)) < 0.2)
        case "a bad sample":
            return 8**0.5 * noise * (np.arange(noise.shape[1]) == rng.choice(np.flatnonzero(plan.exposed)))
        case "own responses" if plan.own is not None:
            return rng.normal(size=(GENES, plan.own.shape[1])) @ plan.own.T
    return 0 * noise


def _earlier_table(
    kind: str, noise: np.ndarray, effect: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """limma's table of two groups, which have the last columns of a tissue's log2 ``noise``."""
    noise = noise - noise.mean(axis=1, keepdims=True)
    noise = noise - np.median(noise, axis=0)
    sd, other = noise.std(axis=1), rng.normal(0, 1.5, GENES) * (rng.random(GENES) < 0.15)
    pattern = np.linalg.svd(noise / sd[:, None], full_matrices=False)[0][:, 0] * GENES**0.5
    effects = {"right": effect, "reversed": -effect, "irrelevant": other, "strong": 2 * sd * pattern + other}
    shared = rng.random(GENES)
    effects |= {
        "half right": np.where(shared < 0.5, effect, other),
        "mostly right": np.where(shared < 0.7, effect, other),
    }
    treated = np.arange(EARLIER_SAMPLES) % 2
    values = noise[:, -EARLIER_SAMPLES:] + np.outer(effects[kind], treated)
    variables = {"expression": (("gene", "sample"), values), "treated": ("sample", treated)}
    p_values = bf.classical.limma_p_values(xr.Dataset(variables)).values
    log2fc = values[:, 1::2].mean(axis=1) - values[:, ::2].mean(axis=1)
    return pd.DataFrame({"logFC": log2fc, "P.Value": p_values}, [f"g{i}" for i in range(GENES)])


def experiment(s: Setting, rng: np.random.Generator, effect_sd: float = 1.5) -> xr.Dataset:
    """An experiment with the coordinate ``true_effect``. Where no real one has enough samples, noise is correlated."""
    plan, values = layout(s, rng), s["values"]
    samples, options = len(plan.tested), dict[str, Any]()
    more = EARLIER_SAMPLES * (s["earlier"] != "none")
    real = _real(values, samples + more, rng) if s["noise"] == "real" else None
    sd = (0.4 if values == "log2" else 0.3) * np.sqrt(5 / rng.chisquare(5, (GENES, 1)))
    if real is not None:
        logs = np.log2(real + 0.5) if values == "counts" else real
        sd = (logs - np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)).std(axis=1, keepdims=True)
    effect = rng.normal(0, effect_sd, GENES) * (rng.random(GENES) < float(s["changed"]))
    effect = np.abs(effect) if s["direction"] == "up" else effect
    shift = np.outer(effect, plan.tested) + sd * _extra_noise(s["uneven"], plan, rng)
    shift += 2 * sd * rng.normal(size=(GENES, plan.nuisance.shape[1])) @ plan.nuisance.T
    loading = rng.normal(0, 0.3, samples)

    if real is None:
        logs = sd * _simulated(s["noise"], samples + more, rng)
        shift += logs[:, :samples]
    else:
        real = real[:, :samples]
    if more:
        options["earlier"] = _earlier_table(s["earlier"], logs, effect, rng)
    if values == "proportions":
        depth = rng.lognormal(3, 0.4, (GENES, 1)) * 2 ** (2 * loading - rng.choice([0, 1.5]) * plan.exposed)
        total = rng.poisson(depth)
        matrix = rng.binomial(total, 1 / (1 + 2 ** -(rng.normal(0, 3, (GENES, 1)) + shift)))
    elif values == "counts" and real is None:
        matrix = rng.poisson(2 ** (rng.normal(7.5, 2, (GENES, 1)) + shift + loading).clip(max=30))
    elif values == "counts":  # binomial thinning
        matrix = rng.binomial(real.astype(int), 2 ** (shift - shift.max(axis=1, keepdims=True)))
    else:
        level = rng.normal(8, 2, (GENES, 1))
        matrix = level + shift + loading + (0 if real is None else real - real.mean(axis=1, keepdims=True))
        lost = {"by level": 1 / (1 + np.exp(2 * (matrix - 6.5))), "at random": 0.1}.get(s["missing"], 0)
        matrix[rng.random(matrix.shape) < lost] = np.nan

    frame = pd.DataFrame(matrix, [f"g{i}" for i in range(GENES)], [f"s{j:03}" for j in range(samples)])
    if values == "proportions":
        options["matrices"] = {"total": pd.DataFrame(total, frame.index, frame.columns)}
    sheet = pd.DataFrame({"sample": frame.columns} | plan.sheet)
    with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
        data = bf.experiment(frame, sheet, values=values, **plan.options, **options)
    return data.assign_coords(true_effect=("gene", effect[data["row"].values]))
