"""The headers under which proteomics programs write their protein tables.

Headers are compared as `folded` gives them, and patterns take any mark for a space, so R's dots match too.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Program:
    """One program's table: wide, with a column for each sample, or long, with the sample named in a row."""

    name: str
    ids: tuple[str, ...]
    annotations: tuple[str, ...]
    wide: dict[str, str] = field(default_factory=dict)
    """Each quantity, the preferred first, and its headers' pattern, whose groups are names of the sample."""
    runs: tuple[str, ...] = ()
    long: tuple[str, ...] = ()
    """The headers of the quantities in a long table, the preferred first."""
    values: str = "linear"
    own_id: bool = True
    """Whether the id's header alone tells the program."""
    finer: tuple[str, ...] = ()
    """Headers that show the rows of a wide table to be peptides."""
    most: dict[tuple[str, ...], float] = field(default_factory=dict)
    """The q-values above which a row of a long table is no identification. The first that is filled counts."""


def _spaced(name: str) -> str:
    return name.replace(" ", r"[\W_]").replace("MaxLFQ", r"Max[\W_]?LFQ")


MAXQUANT = Program(
    "MaxQuant",
    ids=("Protein IDs", "Majority protein IDs"),
    annotations=("Majority protein IDs", "Gene names", "Protein names"),
    wide={
        name: _spaced(name + r" (?!peptides$|count \d)(.+)")
        for name in (
            "LFQ intensity",
            "Reporter intensity corrected",
            "Reporter intensity",
            "Intensity",
            "iBAQ",
        )
    },
)
_FRAGPIPE = Program(
    "FragPipe",
    ids=("Protein ID", "Protein"),
    annotations=("Protein", "Entry Name", "Gene", "Gene Names", "Description"),
    wide={
        name: _spaced(rf"(?!(?:Total|Unique|Razor) Intensity)(.+) {name}")
        for kind in ("MaxLFQ ", "")
        for name in (f"{kind}{which}Intensity" for which in ("", "Razor ", "Unique ", "Total "))
    },
    own_id=False,
    finer=("Peptide Sequence", "Sequence", "Peptide"),
)
_DIANN = Program(
    "DIA-NN",
    ids=("Protein.Group",),
    annotations=("Protein.Names", "Genes", "First.Protein.Description"),
    runs=("Run", "File.Name"),
    long=("PG.MaxLFQ", "PG.Normalised", "PG.Quantity"),
    finer=("Precursor.Id", "SubGroup"),  # FragPipe once numbered its groups and subgroups
    # As DIA-NN filters its own protein matrix. Its library has q-values after matching between runs.
    most={
        ("Q.Value",): 0.01,
        ("Lib.Q.Value", "Global.Q.Value"): 0.01,
        ("Lib.PG.Q.Value", "Global.PG.Q.Value"): 0.01,
        ("PG.Q.Value",): 0.05,
    },
)
_QUANTITIES = ("PG.Quantity", "PG.MS2Quantity", "PG.MS1Quantity", "PG.IBAQ")
_SPECTRONAUT = Program(
    "Spectronaut",
    ids=("PG.ProteinGroups", "PG.ProteinAccessions"),
    annotations=("PG.Genes", "PG.ProteinNames", "PG.ProteinDescriptions"),
    wide={name: rf"(?:X?\W\d+\W\W)?(.+)\.{name}" for name in _QUANTITIES},  # [1] run.raw.PG.Quantity
    runs=("R.FileName",),
    long=_QUANTITIES,
)
# F1: 127N, Sample, liver
_FILE = r" +((F\d+(?: +(?:1\d\d[NC]?D?|Light|Medium|Heavy)(?![A-Z\d]))?).*)"
_DISCOVERER = Program(
    "Proteome Discoverer",
    ids=("Accession",),
    annotations=("Gene Symbol", "Description"),
    wide={
        "Abundances (Normalized)": _spaced("Abundances +Normalized" + _FILE),
        "Abundance": _spaced("Abundances?" + _FILE),
        "Abundances (Scaled)": _spaced("Abundances +Scaled" + _FILE),
    },
    own_id=False,
)
CONCENTRATION = "Quantified_value"
_OLINK = Program(
    "Olink",
    ids=("OlinkID",),
    annotations=("Assay", "UniProt", "Uniprot ID", "Panel"),
    runs=("SampleID",),
    long=("NPX", "PCNormalizedNPX", CONCENTRATION),
    values="log2",
)
PROGRAMS = (_DIANN, MAXQUANT, _SPECTRONAUT, _OLINK, _DISCOVERER, _FRAGPIPE)

PEPTIDE_COUNTS = (
    "Razor + unique peptides",
    "Combined Total Peptides",
    "Summarized Total Peptides",
    "Unique Stripped Peptides",
    "N.Sequences",
    "PG.NrOfStrippedSequencesIdentified (Experiment-wide)",
    "Number of Peptides",
    "Peptides",
    "X..Peptides",  # "# Peptides", after R
)
SEQUENCES = ("Stripped.Sequence", "PEP.StrippedSequence")
CONDITIONS = ("R.Condition",)
MAXQUANT_FLAGS = ("Reverse", "Decoy", "Potential contaminant")

_YES = r"(?i)^(?:\+|1(?:[.,]0+)?|yes|true|wahr|vrai|vero|verdadero)$"  # a spreadsheet translates True
# Why a row is left out: the headers of its flag, what the flag holds, and the tag of its id if there is no flag.
UNWANTED = {
    "decoy": (("Reverse", "Decoy", "EG.IsDecoy"), _YES, r"^(?:REV__|rev_|DECOY_)"),
    "contaminant": (
        ("Potential contaminant", "Contaminant"),
        _YES,
        r"(?:^|[;|])(?:CON__|contam_|Cont_|cRAP)",
    ),
    "only identified by site": (("Only identified by site",), _YES, None),
    "not the master of its group": (("Master",), r"(?i)candidate|rejected|^none$", None),
    "identified with less than high confidence": (
        tuple(f"Protein FDR Confidence: {search}" for search in ("Combined", "Sequest HT", "Mascot", "")),
        r"(?i)^(?:low|medium)$",
        None,
    ),
    "control assay": (("AssayType",), r"(?i)ctrl|control", None),
}
