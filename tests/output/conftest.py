import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.linear.regression import regress


def closed_form_result(data, fdr=0.05):
    """A result from a normal model with a known noise sd of 0.5, so that these tests compile nothing."""
    fit = regress(Experiment.of(data).log2, Design.of(data))
    size = fit.effect.shape[1]
    with np.errstate(invalid="ignore"):
        chi2 = np.where(np.isnan(fit.explained), 40 * (fit.level > 22), fit.explained / 0.25)
    odds, z = chi2 / 2 - 4, 1 / (1 + np.exp(4 - chi2 / 2))
    null = np.random.default_rng(0).chisquare(size, (40, odds.size)) / 2 - 4
    scores = xr.Dataset(
        {"observed": ("gene", odds), "prob_de": ("gene", z), "null": (("resample", "null_gene"), null)},
        {"gene": data["gene"]},
        {"null_method": "permutation", "null_notes": "Null data: 40 relabellings."},
    )
    shift = 0.9 * np.nan_to_num(fit.effect, nan=-4) * z[:, None]
    effects = {"log2fc": shift, "log2fc_low": shift - 0.5, "log2fc_high": shift + 0.5}
    effects |= {"prob_up": z[:, None] * (shift > 0), "prob_down": z[:, None] * (shift < 0)}
    effects = xr.Dataset(
        {k: (("gene", "coefficient"), v) for k, v in effects.items()}, {"gene": data["gene"]}
    )
    draws = np.random.default_rng(0).beta(10, 90, (4, 200))
    versions = json.dumps({"bayesfdr": "0.1.0"})
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(
                attrs={"model": "known", "settings": '{"sd": 0.5}', "seed": 0, "versions": versions}
            ),
            "posterior": xr.Dataset(
                {"p_r": (("chain", "draw"), draws)}, {"chain": range(4), "draw": range(200)}
            ),
            "sample_stats": xr.Dataset(attrs={"sampler": "exact", "max_rhat": 1.001, "min_ess": 800.0}),
            "experiment": data,
            "scores": scores,
            "significance": bf.significance(scores, fdr),
            "effects": effects if size > 1 else effects.squeeze("coefficient"),
        }
    )


@pytest.fixture(scope="session")
def result_for():
    return closed_form_result


@pytest.fixture(scope="session")
def frames():
    """300 rows at 4 v 4, the first 30 changed, with awkward ids, an annotation and untestable rows."""
    values = np.random.default_rng(0).normal(0, 0.5, (300, 8))
    values[:30, 4:] += np.tile([3, 3, -3], 10)[:, None]
    values[40], values[41], values[42, :4], values[43, 0] = 1, np.nan, np.nan, np.nan
    ids = ["=1+1", "</script><img src=x onerror=alert(1)>", "007", "NA", "twice", "twice", "$\\frac$"]
    ids += [f"g{i}" for i in range(7, 300)]
    names = [f"s{j}" for j in range(8)]
    matrix = pd.DataFrame(values, ids, names).assign(symbol=[f"SYM{i}" for i in range(300)], status="mine")
    return matrix, pd.DataFrame({"sample": names, "condition": ["_<b>$\\x$"] * 4 + ["処理"] * 4})


@pytest.fixture(scope="session")
def result(frames):
    data = bf.experiment(*frames, control="_<b>$\\x$", treatment="処理", values="log2", normalize="none")
    return closed_form_result(data)


@pytest.fixture(scope="session")
def study():
    """200 genes with versioned ids and symbols, in three conditions for each of four patients."""
    rng = np.random.default_rng(1)
    sheet = pd.DataFrame({"sample": [f"s{j:02}" for j in range(12)], "condition": ["WT", "KO", "drug"] * 4})
    sheet["patient"] = np.repeat(list("pqrs"), 3)
    sheet["age"] = [23, 31, 35, 44, 47, 52, 58, 60, 66, 29, 71, 39]
    sheet["<i>sex $$x$$"] = list("FMMFFMFMMMFF")
    values = rng.normal(rng.uniform(5, 12, (200, 1)), 0.5, (200, 12))
    values[:30, 1::3] += np.linspace(-4, 4, 30)[:, None]
    values[20:50, 2::3] += np.tile([3, -3], 15)[:, None]
    values[50:70] += 0.08 * (sheet["age"].to_numpy() - 45)
    matrix = pd.DataFrame(values, [f"ENSG{i:011}.{i % 9 + 1}" for i in range(200)], sheet["sample"].tolist())
    matrix["description"] = [f"zinc finger {i}" if i % 50 == 0 else "unknown" for i in range(200)]
    matrix["gene_name"] = [
        "MARCH1",
        "=cmd|x",
        "",
        "AL627309.1",
        "AL627309.3",
        *(f"Sym{i}" for i in range(5, 200)),
    ]
    return matrix, sheet


@pytest.fixture(scope="session")
def designed(study):
    """A result of `study` under the design given."""
    return lambda **design: closed_form_result(
        bf.experiment(*study, values="log2", normalize="none", **design)
    )


@pytest.fixture(scope="session")
def slope(designed):
    with pytest.warns(bf.BayesFDRWarning, match="'condition' is not in the design"):
        return designed(design="~ age")


@pytest.fixture(scope="session")
def paired(designed):
    return designed(control="WT", treatment="KO", block="patient")


@pytest.fixture(scope="session")
def joint(designed):
    return designed(design="~ patient + condition", test="condition", reference={"condition": "WT"})


@pytest.fixture(scope="session")
def proteins():
    """Values go missing by level. The first protein falls to nothing, and is tested all the same."""
    rng = np.random.default_rng(2)
    values = rng.normal(rng.uniform(18, 26, (300, 1)), 0.5, (300, 8))
    values[0] = [25, 25.2, 24.7, 25.1, 0, 0, 0, 0]
    values[values < rng.normal(19, 1, values.shape)] = np.nan
    sheet = pd.DataFrame({"sample": list("abcdefgh"), "condition": ["WT"] * 4 + ["KO"] * 4})
    matrix = pd.DataFrame(values, [f"P{i}" for i in range(300)], list("abcdefgh"))
    data = bf.experiment(matrix, sheet, control="WT", treatment="KO", values="log2", normalize="none")
    return closed_form_result(data.assign_attrs(feature="protein"))


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=quiet) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def browse(chromium, tmp_path_factory):
    """Open a page from a file, offline. It may cause no request, error, warning or dialog."""
    events, pages = [], []

    def opened(content, write=bf.report, **device):
        path = tmp_path_factory.mktemp("page") / "report.html"
        write(content, path)
        page = chromium.new_page(offline=True, **{"viewport": {"width": 1366, "height": 1100}} | device)
        pages.append(page)
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("request", lambda request: request.url.startswith("http") and events.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert events == []
        return page

    yield opened
    for page in pages:
        page.close()
    assert events == []
