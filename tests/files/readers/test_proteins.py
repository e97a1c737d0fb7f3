import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.files.readers.contents import Request
from bayesfdr.files.readers.formats import read_matrix

IDS = [f"P{i:05}" for i in range(60)]
PEPTIDES = np.arange(60) % 9 + 1


@pytest.fixture
def signal(matrix):
    """Intensities with a gap. In each program's table, the first protein is a decoy and the second a contaminant."""
    signal = (1000 * 2**matrix).round(2).reset_index(drop=True)
    signal.iloc[5, 0] = np.nan
    return signal


def tagged(decoy, contaminant):
    return [decoy + IDS[0], contaminant + IDS[1], *IDS[2:]]


def flag(row, yes="+", no=""):
    return np.where(np.arange(60) == row, yes, no)


def table(first, *families):
    """Columns that describe the proteins, and then each family's values under its pattern of headers."""
    named = [
        values.set_axis([header.format(name, j + 1) for j, name in enumerate(values)], axis=1)
        for header, values in families
    ]
    return pd.concat([pd.DataFrame(first), *named], axis=1)


def long(wide, run, quantity):
    """Two precursors of each protein in each run."""
    rows = wide.melt(list(wide.columns[:-6]), var_name=run, value_name=quantity).dropna()
    return pd.concat([rows.assign(peptide="AAK"), rows.assign(peptide="CCK")], ignore_index=True)


def maxquant(signal):
    first = {"Protein IDs": IDS, "Majority protein IDs": IDS, "Gene names": "ABC", "Number of proteins": 1}
    first |= {"Peptides": 99, "Razor + unique peptides": PEPTIDES, "Q-value": 0, "Intensity": 1}
    families = [("Peptides {}", 0 * signal), ("Intensity {}", 2 * signal.fillna(0))]
    families += [("LFQ intensity {}", signal.fillna(0)), ("MS/MS count {}", 0 * signal)]
    last = {
        "Only identified by site": "",
        "Reverse": flag(0),
        "Potential contaminant": flag(1),
        "id": range(60),
    }
    return table(first, *families).assign(**last)


def maxquant_without_flags(signal):
    ids = dict.fromkeys(["Protein IDs", "Majority protein IDs"], tagged("REV__", "Q1;CON__"))
    return maxquant(signal).drop(columns=["Reverse", "Potential contaminant"]).assign(**ids)


def fragpipe(signal):
    first = {
        "Protein": tagged("rev_sp|", "contam_sp|"),
        "Protein ID": IDS,
        "Combined Total Peptides": PEPTIDES,
    }
    others = [
        (f"{{}} {name}", 3 * signal) for name in ("Spectral Count", "Intensity", "MaxLFQ Total Intensity")
    ]
    return table(first, *others, ("{} MaxLFQ Intensity", signal.fillna(0)))


def older_fragpipe(signal):
    first = {"Protein Group": range(60), "SubGroup": "a", "Protein": tagged("rev_sp|", "contam_sp|")}
    first |= {"Protein ID": IDS, "Gene Names": "ABC", "Unique Stripped Peptides": PEPTIDES}
    return table(first | {"Summarized Total Spectral Count": 9}, ("{} Razor Intensity", signal.fillna(0)))


# A group's peptides may also match other proteins, which DIA-NN lists here.
DIANN = {"Protein.Ids": [f"{id};cRAP-P02769" for id in IDS], "Protein.Names": "ABC_HUMAN", "Genes": "ABC"}


def diann(signal):
    first = {"Protein.Group": tagged("rev_", "cRAP-"), **DIANN, "First.Protein.Description": ""}
    return table(first | {"N.Sequences": PEPTIDES}, ("D:\\runs\\{}.d", signal))


def diann_report(signal):
    first = {"Protein.Group": tagged("", "cRAP-"), **DIANN, "Decoy": flag(0, 1, 0), "PG.Quantity": 1.5}
    first |= dict.fromkeys(["Q.Value", "Global.Q.Value", "PG.Q.Value", "Global.PG.Q.Value"], 0.001)
    first |= {"Lib.Q.Value": 0, "Lib.PG.Q.Value": 0, "Precursor.Id": "AAK2"}
    rows = long(table(first, ("{}", signal)), "Run", "PG.MaxLFQ")
    doubtful = rows.loc[rows["Protein.Group"] == IDS[5]][:1].assign(Run="a1", **{"PG.Q.Value": 0.2})
    rows = pd.concat([rows, doubtful]).rename(columns={"peptide": "Stripped.Sequence"})
    return rows.assign(**{"File.Name": "/data/" + rows["Run"] + ".mzML"})


def spectronaut(signal):
    first = {"PG.Qvalue": 0.001, "PG.ProteinGroups": tagged("DECOY_", "Cont_"), "PG.Genes": "ABC"}
    first["PG.NrOfStrippedSequencesIdentified (Experiment-wide)"] = PEPTIDES
    return table(first, ("[{1}] {0}.raw.PG.IBAQ", signal / 9), ("[{1}] {0}.raw.PG.Quantity", signal))


def spectronaut_by_precursor(signal):
    return pd.concat([spectronaut(signal).assign(**{"EG.PrecursorId": name}) for name in "xy"])


def spectronaut_report(signal):
    first = {
        "PG.ProteinGroups": tagged("", "CON__"),
        "PG.ProteinAccessions": IDS,
        "EG.IsDecoy": flag(0, True, False),
    }
    rows = long(table(first, ("{}", signal)), "R.FileName", "PG.Quantity")
    return rows.rename(columns={"peptide": "PEP.StrippedSequence"})


def discoverer(signal):
    first = {
        "Proteins Unique Sequence ID": range(60),
        "Checked": False,
        "Protein FDR Confidence: Combined": "High",
    }
    first |= {"Master": flag(0, "None", "Master Protein")}
    first |= {"Accession": IDS, "Contaminant": flag(1, True, False), "# Peptides": PEPTIDES}
    others = ("Abundance: F{1}: Sample, x", 2 * signal), ("Abundances Count: F{1}: Sample, x", 0 * signal)
    return table(first, *others, ("Abundances (Normalized): F{1}: Sample, x", signal))


@pytest.mark.parametrize(
    ("program", "peptides"),
    [(program, PEPTIDES[2:]) for program in (maxquant, maxquant_without_flags, fragpipe, diann, discoverer)]
    + [(program, PEPTIDES[2:]) for program in (older_fragpipe, spectronaut, spectronaut_by_precursor)]
    + [(diann_report, 2), (spectronaut_report, 2)],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_program_however_it_is_saved(read, save, signal, sheet, notes, program, peptides):
    if program is discoverer:
        sheet = sheet.assign(sample=[f"F{j}" for j in range(1, 7)])
    data = read(save(program(signal)), sheet)
    np.testing.assert_allclose(2**data.expression, signal[2:])
    np.testing.assert_array_equal(data["peptides"], peptides)
    assert data["gene"].values.tolist() == IDS[2:]
    assert data.attrs["feature"] == "protein"
    assert "2 protein(s) were left out: " in notes(data)
    assert "1 contaminant" in notes(data)


@pytest.mark.parametrize("ending", [".raw", ".mzML", ".wiff", ".d/", ".raw.dia", "_uncalibrated.mzML"])
def test_runs_are_matched_to_their_files(read, write, signal, ending):
    path = write(table({"Protein.Group": IDS}, ("/data/{}" + ending, signal)).to_csv(index=False))
    np.testing.assert_allclose(2 ** read(path).expression, signal)


def test_the_quantity_is_chosen_by_option_or_by_the_sheet(read, write, signal, sheet):
    path = write(maxquant(signal).to_csv(index=False))
    whole = sheet.assign(sample="Intensity " + sheet["sample"])
    for data in (read(path, intensity="intensity"), read(path, whole)):
        np.testing.assert_allclose(2**data.expression, 2 * signal[2:])
    np.testing.assert_allclose(2 ** read(path, intensity="LFQ").expression, signal[2:])
    with pytest.raises(bf.InputError, match="may be 'LFQ intensity', 'Intensity'"):
        read(path, intensity="iBAQ")


@pytest.mark.parametrize("name", ["F1 {}", "F1: {}, Sample", "Abundance: F1: {}, Sample"])
def test_discoverers_channels(read, write, signal, sheet, name):
    channels = ["126", "127C", "127N", "128C", "128N", "129C"]
    wide = table({"Accession": IDS}, ("Abundance: F1: {}, Sample", signal.set_axis(channels, axis=1)))
    data = read(write(wide.to_csv(index=False)), sheet.assign(sample=[name.format(c) for c in channels]))
    np.testing.assert_allclose(2**data.expression, signal)


def test_other_columns_of_a_protein_table_can_be_named(read, write, signal):
    path = write(fragpipe(signal).assign(symbol=[f"s{i}" for i in range(60)], mass=2.5).to_csv(index=False))
    data = read(path, gene_column="symbol", gene_covariates=["mass", "Combined Total Peptides"])
    assert (data["gene"][0], data["mass"][0], data["peptides"][0]) == ("s2", 2.5, 3)


def test_a_row_of_totals_is_no_protein(read, write, signal):
    rows = fragpipe(signal)
    totals = rows.sum(numeric_only=True).to_frame().T.assign(Protein="Total")
    np.testing.assert_allclose(2 ** read(write(pd.concat([rows, totals]).to_csv())).expression, signal[2:])


def test_peptide_counts_with_gaps_are_not_used(read, write, signal, notes):
    data = read(write(diann(signal).replace({"N.Sequences": {3: np.nan}}).to_csv(index=False)))
    assert "peptides" not in data
    assert "'N.Sequences' has gaps" in notes(data)


def test_tables_that_only_resemble_a_programs(read, write, signal):
    for first in ({"Accession": IDS}, {"Protein": IDS}, {"Protein.Group": IDS, **DIANN, "Precursor.Id": IDS}):
        assert "feature" not in read(write(table(first, ("{}", signal)).to_csv()), values="linear").attrs
    renamed = write(table({"Protein IDs": tagged("REV__", "CON__")}, ("{}", np.log2(signal))).to_csv())
    with pytest.raises(bf.InputError, match="Say what the matrix holds"):
        read(renamed)
    np.testing.assert_allclose(2 ** read(renamed, values="log2").expression, signal[2:])


def test_spectronauts_conditions_are_a_sheet(read, write, signal):
    rows = spectronaut_report(signal)
    path = write(rows.assign(**{"R.Condition": rows["R.FileName"].str[0].str.upper()}).to_csv(index=False))
    assert read(path, None).treated.values.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("prefix", ["", "LFQ intensity "])
def test_perseus(read, save, signal, prefix):
    logs = np.log2(signal).add_prefix(prefix)
    others = {
        "C: Reverse": flag(0),
        "Contaminant": flag(1),
        "Peptides": PEPTIDES,
        "iBAQ a1": 5,
        "Protein IDs": IDS,
    }
    rows = [["#!{Description}", *[""] * 9, "Identifiers"]]
    rows += [["#!{Type}E", *"EEEEECCNNT"], ["#!{C:Group}A", *"AABBB", *[""] * 5]]
    rows += [["#!{C:Name}a1", *signal.columns[1:], *[""] * 5]]
    body = logs.assign(**others).map(lambda cell: "NaN" if cell != cell else str(cell))
    path = save(pd.concat([pd.DataFrame(rows, columns=body.columns), body]))
    for data in (read(path, values="log2"), read(path, None, values="log2")):
        np.testing.assert_allclose(2**data.expression, signal[2:])
        assert (data["gene"].values.tolist(), data["peptides"][0]) == (IDS[2:], 3)


def olink(matrix):
    assays = {
        "OlinkID": [f"OID{i:05}" for i in range(60)],
        "Assay": "IL6",
        "AssayType": flag(0, "ext_ctrl", "assay"),
    }
    rows = table(assays, ("{}", matrix.reset_index(drop=True) - 8))
    return rows.melt(list(assays), var_name="SampleID", value_name="NPX")


def test_olink_long(read, save, write, matrix):
    rows = olink(matrix)
    controls = rows.assign(SampleID="CONTROL")  # one on each plate, under the same name
    data = read(save(pd.concat([rows, controls])))
    np.testing.assert_allclose(data.expression, matrix[1:] - 8)
    assert (data["gene"][0], data["annotation_Assay"][0]) == ("OID00001", "IL6")
    with pytest.raises(bf.InputError, match="more than one column for 'a1'"):
        read(write(pd.concat([rows, rows[1:2].assign(NPX=9)]).to_csv(index=False)))


def olink_wide(path, matrix, kind, limits=("LOD", 0.5)):
    rows = [["Project", "NPX Manager"], [kind], ["Panel", *["Inflammation"] * 62]]
    rows += [["Assay", *["IL6"] * 60, "Plate ID", "QC Warning"], ["Uniprot ID", *IDS]]
    rows += [["OlinkID", *(f"OID{i:05}" for i in range(60))], []]
    rows += [[name, *values, "plate 1", "Pass"] for name, values in matrix.items()]
    rows += [[], [limits[0], *[limits[1]] * 60], ["Missing Data freq.", *["0%"] * 60]]
    frame = pd.DataFrame([row + [None] * (63 - len(row)) for row in rows])
    (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, header=False, index=False)
    return path


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_olink_wide(read, tmp_path, matrix, ending):
    matrix.iloc[2, 0] = np.nan
    data = read(olink_wide(tmp_path / f"npx.{ending}", matrix.astype(object).fillna("No Data"), "NPX data"))
    np.testing.assert_allclose(data.expression, matrix)
    assert data["gene"][0] == "OID00000"


def test_olinks_concentrations_are_linear_and_kept_within_their_range(read, write, tmp_path, matrix):
    typed = (2**matrix).astype(object)
    typed.iloc[2, :2], matrix.iloc[2, :2] = ["< LLOQ", "> ULOQ"], [np.nan, 14]
    wide = read(olink_wide(tmp_path / "wide.csv", typed, "Quantified data", ("ULOQ", 2**14)))
    np.testing.assert_allclose(wide.expression, matrix)
    rows = olink(matrix).assign(Quantified_value=typed.to_numpy().ravel("F"), ULOQ=2**14).drop(columns="NPX")
    np.testing.assert_allclose(read(write(rows.to_csv(index=False))).expression, matrix[1:])


def test_olinks_cycle_thresholds_are_refused(read, write, tmp_path, matrix):
    long = write(olink(matrix).rename(columns={"NPX": "Ct"}).to_csv(index=False))
    wide = [olink_wide(tmp_path / f"{kind}.xlsx", matrix, kind) for kind in ("Ct data", "Ct")]
    for path in (long, *wide):
        with pytest.raises(bf.InputError, match="Ct values.*Export NPX"):
            read(path, values="log2")


@pytest.mark.parametrize(
    ("matrix", "samples", "control", "treatment", "prefix"),
    [
        ("formats", "ups1_missing", "2500amol", "5000amol", "LFQ intensity "),
        ("dhhc_pulldown", "dhhc_pulldown", "S2R", "CG1407", "LFQ.intensity."),
    ],
)
def test_real_maxquant_values(real_data, matrix, samples, control, treatment, prefix):
    path = real_data / matrix / "proteinGroups.txt"
    data = bf.read(
        path, real_data / samples / "samples.tsv", control=control, treatment=treatment, normalize="none"
    )
    expected = pd.read_table(path, index_col=0).loc[data["gene"].values]
    np.testing.assert_allclose(
        2**data.expression, expected[prefix + data["sample"].values].replace(0, np.nan)
    )
    np.testing.assert_array_equal(
        data["peptides"], expected.filter(regex="^Razor...unique.peptides$").squeeze()
    )


HEADERS = [
    "Protein IDs",
    "Protein.Group",
    "PG.ProteinGroups",
    "OlinkID",
    "Accession",
    "Run",
    "R.FileName",
    "NPX",
]
HEADERS += ["SampleID", "PG.Quantity", "Intensity a1", "Abundance: F1", "Peptides", "Reverse", "Q.Value", ""]
CELLS = ["", "1", "2,5", "+", "a1", "REV__1", "OlinkID", "OID1", "#!{Type}E", "#!{C:x}A", "E", "T"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.data(), st.lists(st.sampled_from(HEADERS), min_size=2, max_size=7))
def test_any_mixture_of_headers_gives_a_matrix_or_a_message(write, data, headers):
    row = st.lists(st.sampled_from(CELLS), min_size=len(headers), max_size=len(headers))
    text = "".join("\t".join(cells) + "\n" for cells in [headers, *data.draw(st.lists(row, max_size=4))])
    try:
        matrix = read_matrix(write(text), Request(frozenset(["a1"]))).matrix
    except bf.InputError:
        return
    assert "peptides" not in matrix or (matrix["peptides"] >= 1).all()


def test_perseus_with_its_types_in_the_headers(read, save, signal, sheet):
    others = {"C: Reverse": flag(0), "C: Potential contaminant": flag(1), "N: Peptides": PEPTIDES}
    path = save(np.log2(signal).add_prefix("LFQ intensity ").assign(**others, **{"T: Protein IDs": IDS}))
    data = read(path, sheet.assign(sample="LFQ intensity " + sheet["sample"]), values="log2")
    np.testing.assert_allclose(2**data.expression, signal[2:])
    assert (data["gene"].values.tolist(), data["peptides"][0]) == (IDS[2:], 3)


def test_maxquants_sites_lose_their_decoys_and_contaminants(read, save, signal, notes):
    first = {"Proteins": IDS, "Reverse": flag(0), "Potential contaminant": flag(1)}
    data = read(save(table(first, ("{}", signal))), values="linear")
    np.testing.assert_allclose(2**data.expression, signal[2:])
    assert "2 row(s) marked in 'Reverse'" in notes(data)


def test_silac_ratios_are_named_by_their_headers(read, write, signal, sheet):
    ratios = signal.div(signal.mean(axis=1), axis=0)
    wide = table({"Protein IDs": IDS}, ("Ratio H/L {}", ratios), ("Intensity {}", signal))
    named = sheet.assign(sample="Ratio H/L " + sheet["sample"])
    data = read(write(wide.to_csv(index=False)), named, values="linear")
    np.testing.assert_allclose(2**data.expression, ratios)


@pytest.mark.parametrize("header", ["Abundances (Scaled): F{1}: Sample", "abundances_normalized_f{1}_sample"])
def test_discoverers_other_headers(read, write, signal, sheet, header):
    path = write(table({"Accession": IDS}, (header, signal)).to_csv(index=False))
    data = read(path, sheet.assign(sample=[f"F{j}" for j in range(1, 7)]))
    np.testing.assert_allclose(2**data.expression, signal)


def test_a_run_that_failed_is_called_empty(read, write, matrix):
    rows = olink(matrix.assign(a2=np.nan))
    with pytest.raises(bf.InputError, match="no usable value in 'a2'"):
        read(write(rows.to_csv(index=False)))


def test_rows_that_a_q_value_leaves_out_are_counted(read, write, signal, notes):
    data = read(write(diann_report(signal).to_csv(index=False)))
    assert "1 row(s) with 'PG.Q.Value' above 0.05" in notes(data)


def test_a_flag_may_be_written_as_a_decimal(read, save, signal):
    data = read(save(diann_report(signal).astype({"Decoy": float})))
    assert data["gene"].values.tolist() == IDS[2:]


def test_after_matching_between_runs_the_librarys_q_values_decide(read, write, signal):
    rows = diann_report(signal)
    rows.loc[rows["Protein.Group"] == IDS[2], "Global.PG.Q.Value"] = 0.02
    matched = rows.assign(**{"Lib.PG.Q.Value": np.where(rows["Protein.Group"] == IDS[3], 0.02, 0.001)})
    assert read(write(rows.to_csv(index=False)))["gene"][0] == IDS[3]
    assert read(write(matched.to_csv(index=False)))["gene"][:2].values.tolist() == [IDS[2], IDS[4]]


def test_discoverers_doubtful_proteins_are_left_out(read, write, signal, sheet, notes):
    rows = discoverer(signal)
    rows.loc[[2, 3], "Protein FDR Confidence: Combined"] = ["Medium", "Low"]
    data = read(write(rows.to_csv(index=False)), sheet.assign(sample=[f"F{j}" for j in range(1, 7)]))
    assert data["gene"].values.tolist() == IDS[4:]
    assert "2 identified with less than high confidence" in notes(data)
