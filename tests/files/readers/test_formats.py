import csv

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import bayesfdr as bf
from bayesfdr.files.readers.contents import Request
from bayesfdr.files.readers.formats import read_matrix


def tsv(frame, **options):
    return frame.to_csv(sep="\t", **options)


def test_a_plain_table_needs_values_and_a_sheet(read, write, counts):
    with pytest.raises(bf.InputError, match="Say what the matrix holds with --values"):
        read(write(tsv(counts)))
    with pytest.raises(bf.InputError, match="--samples"):
        read(write(tsv(counts)), None, values="counts")
    with pytest.raises(bf.InputError, match="applies only to STAR"):
        read(write(tsv(counts)), values="counts", strand="reverse")


def featurecounts(counts):
    place = pd.DataFrame(
        {"Chr": "1;1", "Start": "5;9", "End": "7;12", "Strand": "+;+", "Length": 7}, counts.index
    )
    table = pd.concat([place.assign(gene_name="ABC"), counts.add_prefix("bam/").add_suffix(".bam")], axis=1)
    return '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "x.gtf"\n' + tsv(
        table, index_label="Geneid"
    )


def test_featurecounts_in_one_file_or_several(read, write, counts):
    several = [write(featurecounts(counts[[name]]), f"{name}.txt") for name in counts]
    for files in (write(featurecounts(counts)), several):
        data = read(files)
        np.testing.assert_array_equal(data.expression, counts)
        assert data.attrs["values"] == "counts"
        assert (data["annotation_gene_name"][0], data["annotation_Length"][0]) == ("ABC", "7")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("Status\ta.bam\nAssigned\t5\nUnassigned_Ambiguity\t1\n", "x.summary", "summary"),
        ("Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t8\t1\t2\n", "quant.sf", "by transcript"),
        ("gene_id\tgene_name\ta1\ng\tG\t900\n", "salmon.merged.gene_lengths.tsv", "gene lengths"),
        ("g1\t5\t6\ng2\t7\t8\n__no_feature\t1\t2\n", "all.txt", "without their names"),
    ],
)
def test_files_that_lie_beside_the_counts(read, write, text, name, message):
    with pytest.raises(bf.InputError, match=message):
        read(write(text, name))


@pytest.mark.parametrize("prefix", ["__", ""])
@pytest.mark.parametrize("attributes", [{}, {"name": "ABC"}])
def test_htseq_files_join_by_id(read, write, counts, sheet, prefix, attributes):
    gap = "\t" * (1 + len(attributes))
    summary = f"{prefix}no_feature{gap}9999\n{prefix}alignment_not_unique{gap}5\n"
    for seed, name in enumerate(counts):
        table = counts.assign(**attributes)[[*attributes, name]]
        path = write(
            tsv(table.sample(frac=1, random_state=seed) if seed else table, header=False) + summary,
            f"run/{name}.counts.txt",
        )
    data = read(path.parent, write(sheet.to_csv(index=False), "run/samples.csv"))
    np.testing.assert_array_equal(data.expression, counts)
    assert data["input_gene"].values.tolist() == counts.index.tolist()


@pytest.mark.parametrize("title", ["", "Run 4\n\n"])
def test_files_without_a_header_keep_their_first_gene_when_saved_again(read, write, counts, title):
    counts.iloc[0] = 0
    files = [write(title + counts[name].to_csv(header=False, quoting=csv.QUOTE_ALL), name) for name in counts]
    data = read(files, values="counts")
    assert data["input_gene"].values.tolist() == counts.index.tolist()
    np.testing.assert_array_equal(data.expression, counts[1:])


def test_a_numbered_sample_is_not_the_count_of_a_gene(read, write, counts, sheet):
    files = [write(counts[name].rename(i).to_csv(), name) for i, name in enumerate(counts, 1)]
    data = read(files, sheet.assign(sample=range(1, 7)), values="counts")
    np.testing.assert_array_equal(data.expression, counts)


@pytest.mark.parametrize("attributes", [{}, {"name": "ABC"}, {"name": "ABC", "chromosome": 2}])
@pytest.mark.parametrize("groups", [[list(range(6))], [[j] for j in range(6)]])
def test_htseq_with_a_header(read, write, counts, attributes, groups):
    files = []
    for group in groups:
        part = counts.iloc[:, group]
        header = "\t".join([""] * (1 + len(attributes)) + [f"{name}.bam" for name in part]) + "\n"
        summary = "__no_feature" + "\t" * len(attributes) + "\t9999" * len(group) + "\n"
        body = tsv(part.assign(**attributes)[[*attributes, *part]], header=False)
        files.append(write(header + body + summary, f"{group[0]}.tsv"))
    data = read(files)
    np.testing.assert_array_equal(data.expression, counts)
    assert data["input_gene"].values.tolist() == counts.index.tolist()


def test_rsem_gene_results(read, save, write, counts):
    for name, column in counts.items():
        table = {
            "gene_id": counts.index,
            "transcript_id(s)": "t1,t2",
            "length": 900.5,
            "effective_length": 850.25,
        }
        table |= {"expected_count": column.array + 0.25, "TPM": 1.5, "FPKM": 0.75}
        folder = save(pd.DataFrame(table), f"rsem/{name}.genes.results").parent
        write("not this one", f"rsem/{name}.isoforms.results")
    np.testing.assert_array_equal(read(folder).expression, counts)


@pytest.mark.parametrize("column", ["File ID", "File Name"])
def test_gdc_star_counts_in_a_folder_for_each_sample(read, write, save, counts, sheet, column):
    files = [f"{name}x.rna_seq.augmented_star_gene_counts.tsv" for name in counts]
    for file, (name, reads) in zip(files, counts.items(), strict=True):
        genes = {"gene_id": counts.index, "gene_name": "ABC", "gene_type": "lncRNA", "unstranded": 2 * reads}
        genes |= {"stranded_first": reads, "stranded_second": reads, "tpm_unstranded": 1.25}
        summary = {"gene_id": ["N_unmapped"], "unstranded": 9, "stranded_first": 9, "stranded_second": 9}
        path = save(pd.concat(map(pd.DataFrame, (summary, genes)))[list(genes)], f"gdc/{name}/{file}")
        if path.read_bytes().startswith(b"gene_id\t"):
            path.write_bytes(b"# gene-model: GENCODE v36\n" + path.read_bytes())
    folder = write("id\tfilename\n", "gdc/MANIFEST.txt").parent
    data = read(
        folder, sheet.assign(**{"File ID": sheet["sample"], "File Name": files}), sample_column=column
    )
    np.testing.assert_array_equal(data.expression, 2 * counts)
    assert data["annotation_gene_name"][0] == "ABC"


def test_a_folder_of_folders_with_one_name_for_the_counts(read, write, counts, sheet):
    for name in counts:
        write(tsv(counts[name], header=False), f"all/{name}/counts.txt")
        write("started", f"all/{name}/run.log")
    path = write(sheet.to_csv(index=False), "all/samples.csv")
    np.testing.assert_array_equal(read(path.parent, path, values="counts").expression, counts)


def test_paths_that_r_has_filled_with_dots(read, write, counts):
    def saved(*folders):
        return write(tsv(pd.concat([counts.add_prefix(f).add_suffix(".bam") for f in folders], axis=1)))

    np.testing.assert_array_equal(read(saved("X.data.run.2."), values="counts").expression, counts)
    with pytest.raises(bf.InputError, match="not columns of the matrix"):
        read(saved("liver.", "lung."), values="counts")


def test_parquet(read, write, build, matrix, sheet):
    samples = write(sheet.astype("category").to_parquet(), "samples.parquet")
    for table in (
        matrix,
        matrix.rename_axis(None),
        matrix.reset_index(),
        matrix.assign(nested=[[1, 2]] * 60),
    ):
        assert read(write(table.to_parquet()), samples, values="log2").equals(build(matrix))
    with pytest.raises(bf.InputError, match="cut short"):
        read(write(matrix.to_parquet()[:-9]), values="log2")


def test_files_with_other_genes_are_refused(read, write, counts):
    files = [write(tsv(counts[name][: 59 if name == "b2" else 60], header=False), name) for name in counts]
    with pytest.raises(bf.InputError, match="b2 do not list the same genes: only one has 'g59'"):
        read(files, values="counts")


def test_files_with_the_same_header_are_named_after_the_file(read, write, counts):
    files = [write(counts[name].rename("count").to_csv(), f"{name}.csv") for name in counts]
    np.testing.assert_array_equal(read(files, values="counts").expression, counts)


@pytest.mark.parametrize(
    ("forward", "strand"), [(0.5, "unstranded"), (0.95, "forward"), (0.05, "reverse"), (0.7, None)]
)
def test_star_takes_the_strand_that_the_totals_show(read, write, counts, notes, forward, strand):
    columns = {"unstranded": counts * 20, "forward": counts * round(20 * forward)}
    columns["reverse"] = columns["unstranded"] - columns["forward"]
    summary = "".join(
        f"N_{row}\t9\t9000000\t9\n" for row in ("unmapped", "multimapping", "noFeature", "ambiguous")
    )
    files = [
        write(
            summary + tsv(pd.concat([c[name] for c in columns.values()], axis=1), header=False),
            f"{name}_ReadsPerGene.out.tab",
        )
        for name in counts
    ]
    np.testing.assert_array_equal(read(files, strand="reverse").expression, columns["reverse"])
    if strand is None:
        with pytest.raises(bf.InputError, match="70% of a sample's reads are forward. Give --strand"):
            read(files)
    else:
        np.testing.assert_array_equal((data := read(files)).expression, columns[strand])
        assert f"unstranded {20 * counts.sum().sum():,}" in notes(data)


def geo(matrix):
    def line(tag, cells):
        return "\t".join([f"!Sample_{tag}", *(f'"{cell}"' for cell in cells)]) + "\n"

    # The order of the characteristics differs between samples.
    first, second = (
        ["type: A"] * 3 + ["age: 4", "age: 5", "age: 6"],
        ["age: 6", "age: 4", "age: 5"] + ["type: B"] * 3,
    )
    return (
        '!Series_title\t"A study"\n\n'
        + line("title", [f"liver {i}" for i in range(6)])
        + line("geo_accession", matrix.columns)
        + line("characteristics_ch1", first)
        + line("characteristics_ch1", second)
        + "!series_matrix_table_begin\n"
        + tsv(matrix, index_label="ID_REF", na_rep="null")
        + "!series_matrix_table_end\n"
    )


def test_geo_carries_its_own_sheet(read, write, build, matrix, sheet):
    matrix.iloc[2, 2] = np.nan
    expected = build(matrix, sheet.assign(age=[6, 4, 5, 4, 5, 6]), covariates="age")
    assert read(write(geo(matrix)), None, values="log2", covariates="age").equals(expected)
    with pytest.raises(bf.InputError, match="supplementary files"):
        read(write(geo(matrix[:0])), None, values="log2")
    with pytest.raises(bf.InputError, match="cut short"):
        read(write(geo(matrix)[:-200]), None, values="log2")


def test_a_repeated_characteristic_makes_a_group_of_its_own(read, write, matrix):
    second = '!Sample_characteristics_ch1\t""\t""\t""\t"type: B"\t""\t"type: LPS"\n!series_matrix_table_begin'
    path = write(geo(matrix).replace("!series_matrix_table_begin", second))
    assert read(path, None, values="log2")["sample"].values.tolist() == ["a1", "a2", "a3", "b1", "b2"]
    assert read_matrix(path, Request()).samples["type"].tolist() == [*"AAABB", "B; LPS"]


def test_characteristics_without_keys_stay_apart(write, matrix):
    path = write(geo(matrix).replace("type: ", "").replace("age: ", ""))
    sheet = read_matrix(path, Request()).samples
    assert sheet[["characteristics", "characteristics_2"]].agg("".join).tolist() == ["AAA456", "645BBB"]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("titles", [False, True])
def test_an_empty_series_matrix_is_the_sheet_of_its_counts(read, write, counts, separator, titles):
    series = write(geo(counts[:0]).replace("\t", separator), "series.txt")
    table = counts.set_axis([f"liver_{i}" for i in range(6)], axis=1) if titles else counts
    data = read(write(tsv(table)), series, values="counts")
    np.testing.assert_array_equal(data.expression, counts)
    assert data.treated.values.tolist() == [0, 0, 0, 1, 1, 1]


def gct(matrix, rows=60):
    table = matrix.assign(Description="na")[["Description", *matrix]]
    return f"#1.2\t\t\n{rows}\t6\t\n" + tsv(table, index_label="NAME")


@pytest.mark.parametrize("labels", ["A A A B B B", "0 0 0 1 1 1", "x\tx\tx\ty\ty\ty", "1 1 1 2 2 2"])
def test_gct_with_cls(read, write, matrix, labels):
    matrix = matrix[["a3", "a2", "a1", "b3", "b2", "b1"]]
    data = read(write(gct(matrix)), write(f"6 2 1\n# A B\n{labels}\n", "x.cls"), values="log2")
    np.testing.assert_array_equal(data.expression, matrix.sort_index(axis=1))
    assert data.treated.values.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("rows", "cls", "message"),
    [
        (61, "6 2 1\n# A B\n0 0 0 1 1 1", "states 61 rows .* has 60"),
        (60, "6 2 1\n# A B\n1 1 1 0 0 0", "programs disagree"),
        (60, "5 2 1\n# A B\n0 0 0 1 1", "go by position"),
        (60, "#numeric\n#age\n1 2 3 4 5 6", "continuous"),
    ],
)
def test_doubtful_gct_and_cls(read, write, matrix, rows, cls, message):
    with pytest.raises(bf.InputError, match=message):
        read(write(gct(matrix, rows)), write(cls, "x.cls"), values="log2")


def test_gct_1_3_carries_its_own_sheet(read, write, matrix):
    header, body = tsv(matrix.assign(symbol=["-666", *"x" * 59])[["symbol", *matrix]]).split("\n", 1)
    text = f"#1.3\n60\t6\t1\t1\n{header}\ndrug\tna\tA\tA\tA\tB\tB\tB\n{body}"
    data = read(write(text), None, values="log2")
    np.testing.assert_array_equal(data.expression, matrix)
    assert data["annotation_symbol"].values[:2].tolist() == ["", "x"]


def test_anndata_and_h5ad(read, build, matrix, counts, tmp_path):
    obs = pd.DataFrame(
        {"condition": pd.Categorical(list("AAABBB"), list("ABC")), "sample": "x"}, matrix.columns
    )
    data = anndata.AnnData(matrix.T.to_numpy("float32"), obs, pd.DataFrame({"symbol": "S"}, matrix.index))
    data.layers["counts"] = scipy.sparse.csr_matrix(counts.T)
    data.raw = data
    data.write_h5ad(path := tmp_path / "data.h5ad")
    np.testing.assert_allclose(build(data, None).expression, matrix, rtol=1e-6)
    np.testing.assert_allclose(read(path, None, values="log2", layer="raw").expression, matrix, rtol=1e-6)
    loaded = read(path, None, values="counts", layer="counts")
    assert loaded.equals(build(counts.assign(symbol="S"), values="counts"))
    with pytest.raises(bf.InputError, match="--layer may be 'X', 'raw', 'counts'"):
        read(path, None, values="counts", layer="spliced")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(bf.InputError, match="cut short"):
        read(path, None, values="log2")


def test_h5ad_from_before_anndata_stated_its_encodings(read, build, matrix, tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = matrix.T.to_numpy()
        file["obs"] = np.rec.fromarrays(
            [matrix.columns, [0, 0, 0, 1, 1, 1]], [("index", "S2"), ("condition", "i1")]
        )
        file["var"] = np.rec.fromarrays([matrix.index], [("index", "S3")])
        file["uns/condition_categories"] = np.array([b"A", b"B"])
    assert read(path, None, values="log2").equals(build(matrix))
    with h5py.File(path, "w") as file:
        file["matrix"] = [1]
    with pytest.raises(bf.InputError, match="HDF5 but not h5ad"):
        read(path, None, values="log2")


@pytest.mark.parametrize(
    ("name", "format", "values", "shape"),
    [
        ("GSE51280_series_matrix.txt", "GEO series matrix", None, (123, 25)),
        ("Leukemia.gct", "GCT", None, (200, 50)),
        ("featureCounts.txt", "featureCounts", "counts", (62, 3)),
        ("htseq_counts.txt", "HTSeq", "counts", (205, 2)),
        ("ReadsPerGene.out.tab", "STAR", "counts", (204, 2)),
        ("salmon.merged.gene_counts.tsv", "nf-core", "counts", (125, 7)),
        ("proteinGroups.txt", "MaxQuant", "linear", (177, 32)),
    ],
)
def test_real_files(real_data, name, format, values, shape):
    contents = read_matrix(real_data / "formats" / name, Request())
    assert (contents.format, contents.values, contents.matrix.shape) == (format, values, shape)


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_count_files_without_a_header_keep_their_first_gene(read, write, counts, separator):
    counts.iloc[0] = 50
    files = [write(counts[name].to_csv(sep=separator, header=False), f"{name}.csv") for name in counts]
    assert read(files, values="counts")["input_gene"].values.tolist() == counts.index.tolist()


def test_a_title_with_a_number_is_no_count_file(read, write, counts):
    np.testing.assert_array_equal(
        read(write("Genes\t60\n" + tsv(counts)), values="counts").expression, counts
    )


def test_formats_are_recognised_when_saved_with_commas(read, write, build, matrix):
    def commas(text, name="matrix.csv"):
        return write(text.replace("\t", ","), name)

    assert read(commas(geo(matrix)), None, values="log2").equals(build(matrix))
    with pytest.raises(bf.InputError, match="states 61 rows and 6 samples, but the table has 60 and 6"):
        read(commas(gct(matrix, rows=61)), values="log2")
    star = read_matrix(commas("N_unmapped\t9\t9\t9\ng1\t50\t1\t49\ng2\t20\t0\t20\n"), Request())
    assert star.matrix.to_numpy().tolist()[1:] == [["g1", "49"], ["g2", "20"]]


def test_read_refuses_a_frame(read, matrix):
    with pytest.raises(bf.InputError, match="use bayesfdr.experiment"):
        read(matrix, values="log2")


def test_an_attribute_of_htseq_may_be_a_number(read, write, counts):
    for name in counts:
        rows = tsv(counts.assign(symbol="ABC", exon=2)[["symbol", "exon", name]], header=False)
        path = write(rows + "__no_feature\t\t\t99\n", f"run/{name}.txt")
    np.testing.assert_array_equal(read(path.parent).expression, counts)
