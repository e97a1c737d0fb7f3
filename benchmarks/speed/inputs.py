"""The data that are timed, in memory and as files."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr
from scipy import stats

import bayesfdr as bf
from benchmarks import real_data
from benchmarks.speed import sizes

SEED = 23
_SCRATCH = tempfile.TemporaryDirectory()


def scratch() -> Path:
    """A new empty folder, which lasts until the benchmark ends."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


def arrays(genes: int, per_group: tuple[int, int] = (7, 8)) -> xr.Dataset:
    return bf.simulate.arrays(SEED, genes=sizes.genes(genes), sizes=per_group)


def counts(genes: int, per_group: tuple[int, int] = (7, 8)) -> xr.Dataset:
    return bf.simulate.counts(SEED, genes=sizes.genes(genes), sizes=per_group)


def poisson(genes: int) -> xr.Dataset:
    """Counts with no noise but that of counting, as of technical replicates; 4 v 4."""
    rng, genes, treated = np.random.default_rng(SEED), sizes.genes(genes), np.repeat([0, 1], 4)
    effects = rng.normal(size=genes) * (rng.random(genes) < 0.1)
    matrix = pd.DataFrame(rng.poisson(rng.lognormal(5, 1.5, (genes, 1)) * 2 ** np.outer(effects, treated)))
    sheet = pd.DataFrame({"sample": matrix.add_prefix("s").columns, "condition": treated})
    return bf.experiment(matrix.add_prefix("s"), sheet, control=0, treatment=1, values="counts")


def real(name: str) -> xr.Dataset:
    """One of ``bf.datasets``, or the paired counts in the folder ``airway`` of BAYESFDR_DATA."""
    if name == "airway":
        folder = Path(os.environ["BAYESFDR_DATA"]) / name
        control, treatment = pd.read_csv(folder / "samples.tsv", sep="\t")["condition"].unique()
        options = {"control": control, "treatment": treatment, "values": "counts", "block": "cell_line"}
        data = bf.read(folder / "matrix.tsv.gz", folder / "samples.tsv", **options)
    else:
        data = getattr(bf.datasets, name)()
    return data.isel(gene=slice(sizes.genes(data.sizes["gene"])))


def subset(name: str, genes: int, size: int) -> xr.Dataset:
    """A real contrast, with about this many genes and this many samples in each group."""
    samples = real_data.split(name, size, np.random.default_rng(SEED))[0]
    return real_data.experiment(name, real_data.load(name, sizes.genes(genes))[0], samples)


def z_tests(count: int) -> pd.DataFrame:
    """Statistics ``z`` and their p-values ``p``. A fifth are changed."""
    rng = np.random.default_rng(SEED)
    z = rng.normal(3 * (rng.random(sizes.genes(count)) < 0.2))
    return pd.DataFrame({"z": z, "p": 2 * stats.norm.sf(np.abs(z))})


def regression(observations: int, predictors: int) -> pd.DataFrame:
    """Predictors, of which the first ten matter, and last the response ``y``."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(observations, sizes.sized(predictors, 12)))
    y = 0.4 * x[:, :10].sum(1) + rng.normal(size=observations)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def shape(data: xr.Dataset) -> str:
    treated = int(data["treated"].sum())
    return f"{data.sizes['gene']:,} genes, {data.sizes['sample'] - treated} v {treated}"


def write_table(table: pd.DataFrame, ending: str = "tsv") -> Path:
    path = scratch() / f"table.{ending}"
    if ending == "xlsx":
        table.to_excel(path, index=False)
    else:
        with pa.output_stream(path) as file:  # compresses if the ending says so
            columns = pa.Table.from_pandas(table, preserve_index=False)
            pyarrow.csv.write_csv(columns, file, pyarrow.csv.WriteOptions(delimiter="\t"))
    return path


def write_experiment(data: xr.Dataset, ending: str = "tsv") -> tuple[Path, Path]:
    """A matrix, and a sheet that lists the controls ``a`` before the treated ``b``."""
    matrix = data["expression"].to_pandas().round(6).reset_index()
    sheet = pd.DataFrame({"sample": data["sample"], "condition": np.where(data["treated"], "b", "a")})
    if "block" in data:
        sheet["block"] = data["block"].values
    return write_table(matrix, ending), write_table(sheet.sort_values("condition", kind="stable"))


def as_arguments(data: xr.Dataset) -> list[object]:
    """Write log2 values, and give the arguments with which a command reads them."""
    matrix, sheet = write_experiment(data)
    return [matrix, "--samples", sheet, "--control", "a", "--treatment", "b", "--values", "log2"]
