"""One design of a public experiment, and what we and the established methods make of it."""

import hashlib
import os
import re
import subprocess
import tempfile
import tomllib
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayesfdr as bf

PEERS, STUDIES = (Path(__file__).with_name(name) for name in ("peers.R", "studies.toml"))


@dataclass(frozen=True)
class Study:
    """A table of ``studies.toml``."""

    name: str
    values: str
    contrasts: list[str]
    folder: str | None = None
    file: str = "matrix.tsv.gz"
    prefix: str = ""  # of the samples' columns
    condition: str = "condition"
    block: str | None = None
    where: str | None = None

    def _path(self, file: str) -> Path:
        return Path(os.environ["BAYESFDR_DATA"]) / (self.folder or self.name) / file

    @cached_property
    def sheet(self) -> pd.DataFrame:
        """Each sample's condition, under a name that R accepts, and its block."""
        sheet = pd.read_csv(self._path("samples.tsv"), sep="\t", dtype={"sample": str}).set_index("sample")
        sheet = sheet.query(self.where) if self.where else sheet
        columns = {"condition": sheet[self.condition].astype(str).str.replace(r"^(?=\d)", "x", regex=True)}
        return pd.DataFrame(columns | ({"block": "b" + sheet[self.block].astype(str)} if self.block else {}))

    def _read(self, file: str) -> pd.DataFrame:
        table = pd.read_csv(self._path(file), sep="\t", index_col=0, low_memory=False)
        table = table[self.prefix + self.sheet.index].set_axis(self.sheet.index, axis=1)
        return table.set_axis(table.index.astype(str).rename("gene")).groupby("gene", sort=False).head(1)

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """The raw values."""
        return self._read(self.file)

    def experiment(self, contrast: str, **options: Any) -> xr.Dataset:
        """The experiment as a user would give it."""
        if self.values == "proportions":
            options["matrices"] = {"total": self._read("total.tsv.gz")}
        with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
            return bf.experiment(
                self.matrix,
                self.sheet.reset_index(),
                contrast=contrast,
                values=self.values,
                block="block" if self.block else None,
                **options,
            )

    def ours(self, contrast: str) -> pd.DataFrame:
        """The default analysis's table."""
        with warnings.catch_warnings(action="ignore", category=bf.BayesFDRWarning):
            return bf.table(bf.analyze(self.experiment(contrast), seed=0))

    def alone(self, contrast: str) -> "Study":
        """The same without the conditions that this contrast does not name."""
        kept = self.sheet.index[self.sheet["condition"].isin(re.findall(r"\w+", contrast))]
        return replace(self, contrasts=[contrast], where=f"sample in {kept.tolist()}")

    def peers(self, cache: Path) -> pd.DataFrame:
        """Each peer's ``log2fc`` and ``q_value`` for each contrast and gene. They are kept in ``cache``."""
        key = hashlib.sha256(repr(self).encode() + PEERS.read_bytes()).hexdigest()[:12]
        if not (kept := cache / f"{self.name}-{key}.parquet").exists():
            matrix = self.matrix
            if self.values == "linear":
                matrix = np.log2(matrix.where(matrix > 0))
            elif self.values == "proportions":
                total = self._read("total.tsv.gz")
                matrix = np.log2((matrix + 0.5) / (total - matrix + 0.5)).where(total > 0)
            with tempfile.TemporaryDirectory() as folder:
                matrix.to_csv(f"{folder}/matrix.tsv", sep="\t")
                self.sheet.to_csv(f"{folder}/samples.tsv", sep="\t", index=False)
                subprocess.run(["Rscript", PEERS, folder, self.values, *self.contrasts], check=True)
                pd.read_csv(f"{folder}/answers.tsv", sep="\t", dtype={"gene": str}).to_parquet(kept)
        return pd.read_parquet(kept)


def studies(file: Path = STUDIES) -> dict[str, Study]:
    """Those of a file like ``studies.toml``, by name."""
    return {name: Study(name, **table) for name, table in tomllib.loads(file.read_text()).items()}
