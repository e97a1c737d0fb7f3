"""The report of a large experiment, in a browser."""

import shutil
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf
from benchmarks.speed import inputs, timing
from benchmarks.speed.rows import Row, Rows

# Set a control as a reader would, and wait until the browser has drawn the answer.
_ANSWER = """async ([selector, value]) => {
    const control = document.querySelector(selector), start = performance.now();
    control.value = value;
    control.dispatchEvent(new Event("input", { bubbles: true }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""


def annotated(genes: int, per_group: int) -> xr.Dataset:
    """Arrays with Ensembl ids, and with symbols and descriptions that are about as varied as real ones."""
    rng, data = np.random.default_rng(inputs.SEED), inputs.arrays(genes, (per_group, per_group))
    size, letters = data.sizes["gene"], np.array(list("ABCDEFGHIKLMNPRSTUVZ"))
    words = np.array(["".join(rng.choice(letters, rng.integers(4, 11))).lower() for _ in range(2000)])
    matrix = data["expression"].to_pandas() + 8
    matrix.index = [f"ENSG{i:011}.{rng.integers(1, 20)}" for i in rng.choice(300_000, size, replace=False)]
    matrix["symbol"] = ["".join(row) + str(i % 20) for i, row in enumerate(rng.choice(letters, (size, 4)))]
    matrix["description"] = [" ".join(row) for row in words[rng.zipf(1.3, (size, 5)) % words.size]]
    sheet = pd.DataFrame({"sample": data["sample"], "condition": np.where(data["treated"], "b", "a")})
    return bf.experiment(matrix, sheet, control="a", treatment="b", values="log2")


def in_browser(path: Path, symbols: list[str]) -> Rows:
    from playwright.sync_api import sync_playwright

    controls = {
        "Filter by call": ("[name=call]", "1"),
        "Filter by fold change": ("[name=fold]", "2"),
        "Search for a piece of a name": ("#search", "kl"),
        f"Search for {len(symbols)} pasted symbols": ("#search", "\n".join(symbols)),
    }
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        tab = browser.new_page(viewport={"width": 1366, "height": 900})
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-drawn]", timeout=120_000)
        times = tab.evaluate("({...document.body.dataset})")
        yield Row(
            "Until the table, volcano, MA plot and first gene answer", float(times["usable"]) / 1000, limit=3
        )
        yield Row("Until every plot is drawn", float(times["drawn"]) / 1000)
        tab.focus("#search")
        for what, (selector, value) in controls.items():
            seconds = []
            for text in (value, "") * 3:
                seconds.append(tab.evaluate(_ANSWER, [selector, text]))
                tab.wait_for_timeout(600)
            yield Row(what, statistics.median(seconds[::2]), limit=0.3)


def page() -> Rows:
    """Every gene is tested and has a symbol and a description. Chromium draws without a graphics card."""
    for per_group in (6, 100):
        result, path = bf.analyze(data := annotated(60_000, per_group)), inputs.scratch() / "report.html"
        yield Row(f"`bf.report`, {inputs.shape(data)}", timing.warm(partial(bf.report, result, path)))
        yield Row("Its size", path.stat().st_size / 1e6, unit="MB", limit=12)
        yield from in_browser(path, data["annotation_symbol"].values[:200].tolist())
