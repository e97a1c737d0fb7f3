"""Options that several commands take, each declared once.

Annotate a command's parameter with one of the dataclasses to get all its options, or with an alias to get
that one: ``def study(data: DataOptions, fdr: Fdr = 0.05)``.
"""

import ast
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from bayesfdr.cli.console import say
from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.output.atomic import check_destination

if TYPE_CHECKING:
    import xarray as xr

    from bayesfdr.data.tables import Tables

_QUESTIONS = ("treatment", "contrast", "test")  # each value of these is an analysis of its own


def rate(value: float) -> float:
    """Refuse an option's value that is not a false discovery rate."""
    if not 0 < value < 1:
        raise BadParameter(f"{value:g} is not between 0 and 1. For 5%, give 0.05.")
    return value


def _takes(metavar: str, help: str, *names: str, **rules: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **rules)


def _null(name: str) -> str:
    if name in ("auto", "model"):  # spares the default an import before the data are checked
        return name
    from bayesfdr.nulls import GENERATORS

    if name not in GENERATORS:
        raise BadParameter(f"{name!r} is not one of {', '.join(GENERATORS)} or model.")
    return name


def _resamples(count: int | None) -> int | None:
    if count is not None:
        with _as_bad_option():
            limits.check("resamples", count, "The null")
    return count


def _pi0(text: str | None) -> float | str | None:
    if not text or text.lower() == "none":
        return None
    from bayesfdr.estimators.null_share import check_pi0

    value: float | str = text
    with suppress(ValueError):
        value = float(text)
    with _as_bad_option():
        check_pi0(value)
    return value


@contextmanager
def _as_bad_option() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadParameter(str(error)) from error


Text = str | None
Texts = list[str] | None

Out = Annotated[Path, _takes("DIR", "Folder for the results.")]
Fdr = Annotated[float, _takes("RATE", "False discovery rate of the list.", callback=rate)]
Pi0 = Annotated[
    Text, _takes("SHARE|METHOD", "Share of unchanged genes, or its estimator.", "--pi0", callback=_pi0)
]
Seed = Annotated[int, _takes("N", "The same seed gives the same result.", min=0, max=2**63 - 1)]
Threads = Annotated[int | None, _takes("N", "Threads to use.  [default: all cores]", min=1)]
Table = Annotated[Path, Argument(help="Delimited text or a workbook, with a header.")]
Worksheet = Annotated[Text, _takes("NAME", "Tab of the workbook.")]
Decimal = Annotated[Text, _takes(".|,", "Decimal mark, where it is ambiguous.")]


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The keywords of `bayesfdr.read`."""

    matrix: Annotated[list[Path], Argument(help="Genes by samples, or one count file for each sample.")]
    samples: Annotated[Path | None, _takes("SHEET", "Table of each sample's condition.")] = None
    control: Annotated[Text, _takes("LABEL", "The reference condition.")] = None
    treatment: Annotated[
        Texts, _takes("LABEL", "Fold changes are this over the control; run takes several.")
    ] = None
    contrast: Annotated[Texts, _takes("[NAME=]SUM", "Instead, as in '(B + C)/2 - A'; run takes several.")] = (
        None
    )
    design: Annotated[Text, _takes("FORMULA", "Instead, sheet columns: '~ batch + genotype * drug'.")] = None
    test: Annotated[Texts, _takes("TERM", "The term of the formula to test; run takes several.")] = None
    reference: Annotated[Texts, _takes("COLUMN=LEVEL", "Base level of a factor; repeatable.")] = None
    values: Annotated[Text, _takes("log2|linear|counts|proportions", "What the matrix holds.")] = None
    normalize: Annotated[str, _takes("auto|none|METHOD", "How samples are levelled.")] = "auto"
    control_genes: Annotated[
        Texts, _takes("FILE|PATTERN", "Normalise on these genes, such as 'ERCC-*'; repeatable.")
    ] = None
    block: Annotated[Text, _takes("COLUMN", "Sheet column of pairs or batches.")] = None
    covariates: Annotated[
        Texts, _takes("COLUMN", "Sheet column to adjust for; repeatable.", "--covariate")
    ] = None
    subject: Annotated[Text, _takes("COLUMN", "Sheet column of individuals with several samples.")] = None
    where: Annotated[Texts, _takes("COLUMN=VALUE", "Keep only these samples; repeatable.")] = None
    merge: Annotated[
        Texts, _takes("COLUMN", "Join the replicates or cells that agree in this column; repeatable.")
    ] = None
    independent: Annotated[
        bool | None,
        Option(
            "--independent", help="The samples are independent, although some look like repeats or cells."
        ),
    ] = None
    drop_incomplete: Annotated[
        bool | None, Option("--drop-incomplete", help="Leave out samples with a blank in the design.")
    ] = None
    size_factors: Annotated[Text, _takes("COLUMN", "Sheet column of size factors or library sizes.")] = None
    min_count: Annotated[float | None, _takes("N", "Counts that a tested gene needs.  [default: 10]")] = None
    gene_covariates: Annotated[
        Texts, _takes("COLUMN", "Matrix column for the model to read; repeatable.", "--gene-covariate")
    ] = None
    matrices: Annotated[
        Texts, _takes("NAME=FILE", "A further matrix, such as total=coverage.tsv; repeatable.")
    ] = None
    earlier: Annotated[
        list[Path] | None, _takes("FILE", "Results of an independent study, as the prior; repeatable.")
    ] = None
    sample_column: Annotated[Text, _takes("COLUMN", "Sheet column of names.  [default: sample]")] = None
    condition_column: Annotated[
        Text, _takes("COLUMN", "Sheet column of conditions.  [default: condition]")
    ] = None
    gene_column: Annotated[Text, _takes("COLUMN", "Matrix column of gene ids.")] = None
    layer: Annotated[Text, _takes("NAME", "Layer of an h5ad file, or raw.")] = None
    worksheet: Annotated[Text, _takes("NAME", "Tab of the matrix's workbook.")] = None
    samples_worksheet: Annotated[Text, _takes("NAME", "Tab of the sheet's workbook.")] = None
    strand: Annotated[Text, _takes("unstranded|forward|reverse", "Column of STAR's counts.")] = None
    intensity: Annotated[Text, _takes("FAMILY", "Proteomics quantity, such as 'LFQ intensity'.")] = None
    tx2gene: Annotated[Path | None, _takes("TABLE", "Each transcript's gene, for Salmon or kallisto.")] = None
    decimal: Decimal = None
    features: Annotated[Text, _takes("WORD", "What the rows are called, such as proteins.")] = None

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        paths = (value for value in asdict(self).values() if isinstance(value, Path))
        return [
            *self.matrix,
            *paths,
            *self._matrices.values(),
            *(self.earlier or []),
            *map(Path, self._control_files),
        ]

    @property
    def _control_files(self) -> list[str]:
        return list(filter(os.path.isfile, self.control_genes or []))

    @property
    def _matrices(self) -> dict[str, Path]:
        pairs = split_assignments(self.matrices, "--matrices", "total=coverage.tsv")
        return {name: Path(file) for name, file in pairs.items()}

    @property
    def described(self) -> str:
        """The options given, as JSON to keep with the result. Files are named without their folders."""
        given = {key: value if isinstance(value, list) else [value] for key, value in asdict(self).items()}
        given["matrices"] = [f"{name}={file.name}" for name, file in self._matrices.items()] or [None]
        if self.control_genes:
            given["control_genes"] = [Path(t) if t in self._control_files else t for t in self.control_genes]
        texts = {
            key: ", ".join(str(item.name if isinstance(item, Path) else item) for item in items)
            for key, items in given.items()
            if items != [None]
        }
        return json.dumps(texts)

    def each(self) -> dict[str, "DataOptions"]:
        """The options of each treatment, contrast or tested term, by its text."""
        for key in _QUESTIONS:
            if len(texts := getattr(self, key) or []) > 1:
                if len(set(texts)) < len(texts):
                    raise InputError(f"--{key} gives {max(texts, key=texts.count)!r} twice. Give it once.")
                return {text: replace(self, **{key: [text]}) for text in texts}  # type: ignore[arg-type]
        return {"": self}

    @property
    def question(self) -> dict[str, Any]:
        """The one treatment, contrast or tested term, by its keyword."""
        given = {key: texts for key in _QUESTIONS if (texts := getattr(self, key))}
        if several := [key for key, texts in given.items() if len(texts) > 1]:
            raise InputError(
                f"Only 'bayesfdr run' takes several --{several[0]}, and one kind at a time. Give one."
            )
        return {key: texts[0] for key, texts in given.items()}

    def load(self) -> "tuple[Tables, dict[str, Any]]":
        """Read the files, and give the keywords of `bayesfdr.experiment`."""
        given = {key: value for key, value in asdict(self).items() if value is not None} | self.question
        given["matrices"] = self._matrices
        given["reference"] = split_assignments(self.reference, "--reference", "genotype=WT")
        given["where"] = {}
        for assignment in self.where or []:
            for column, value in split_assignments([assignment], "--where", "cell_type=B").items():
                given["where"].setdefault(column, []).append(value)
        from bayesfdr.data.read import load_tables
        from bayesfdr.files.readers.contents import Request
        from bayesfdr.files.readers.ids import read_ids

        if self.control_genes:
            lists = (read_ids(t) if t in self._control_files else t.split(",") for t in self.control_genes)
            given["control_genes"] = [name.strip() for names in lists for name in names]
        request = Request(
            **{field.name: given.pop(field.name) for field in fields(Request) if field.name in given}
        )
        return load_tables(given.pop("matrix"), given.pop("samples", None), request, **given)

    def read(self) -> "xr.Dataset":
        """Read the experiment."""
        tables, keywords = self.load()
        from bayesfdr.data.experiment import experiment

        return experiment(tables, **keywords)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """A model and its prior settings."""

    model: Annotated[
        Text, _takes("NAME|FILE.py:FUNCTION", "See 'bayesfdr models'.  [default: suits the values]")
    ] = None
    assignments: Annotated[Texts, _takes("KEY=VALUE", "A setting of the model; repeatable.", "--set")] = None

    @property
    def settings(self) -> dict[str, Any]:
        """The values of ``--set``."""
        return {key: literal(text) for key, text in split_assignments(self.assignments, "--set").items()}

    def load(self, data: "xr.Dataset") -> Callable:
        """Load the model function. This imports PyMC, so do it after the quick checks."""
        from bayesfdr import catalog

        function = catalog.resolve(self.model, data)
        catalog.check_settings(function, self.settings)  # before the engine is imported
        return function


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    """The keywords that `bayesfdr.analyze` shares with the studies."""

    null: Annotated[str, _takes("NAME", "Kind of null data; auto suits the design.", callback=_null)] = "auto"
    resamples: Annotated[
        int | None, _takes("N", "Null data sets.  [default: until stable]", min=1, callback=_resamples)
    ] = None
    min_lfc: Annotated[
        float | None, _takes("LOG2", "Call only changes larger than this; 1 is twofold.", min=0)
    ] = None
    pi0: Pi0 = None
    seed: Seed = 0
    threads: Threads = None

    @property
    def keywords(self) -> dict[str, Any]:
        """To pass on to the analysis or the study."""
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    """Where the parts of a study run."""

    workers: Annotated[int | None, _takes("N", "Run on this many local processes.", min=1)] = None
    scheduler: Annotated[Text, _takes("ADDRESS", "Run on this Dask cluster.")] = None
    checkpoint: Annotated[Path | None, _takes("DIR", "Keep finished parts here, to resume from.")] = None

    def __post_init__(self) -> None:
        if self.workers and self.scheduler:
            raise InputError("Give --workers or --scheduler, not both.")
        if self.checkpoint:
            check_destination(self.checkpoint / "part")

    @property
    def keywords(self) -> dict[str, Any]:
        """To pass on to the study."""
        return {"executor": self.scheduler or self.workers, "checkpoint": self.checkpoint, "progress": say}


def split_assignments(assignments: list[str] | None, option: str, example: str = "prior=1") -> dict[str, str]:
    """Split each KEY=VALUE given to `option`."""
    pairs: dict[str, str] = {}
    for assignment in assignments or []:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise InputError(f"{option} takes KEY=VALUE, such as {example}, but got {assignment!r}.")
        if key in pairs:
            raise InputError(f"{option} gives {key} twice ({pairs[key]} and {text}). Give it once.")
        pairs[key] = text
    return pairs


def literal(text: str) -> Any:
    """Read a setting as a Python literal (None, True and False in any case), or else as text."""
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("none", "true", "false") else text)
    except (ValueError, SyntaxError, TypeError):
        return text
